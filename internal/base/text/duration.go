package text

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const longestDuration = 365 * 24 * time.Hour

// ParseDuration reads "500ms", "1m 30s", "14d" or a bare number of seconds.
func ParseDuration(s string) (time.Duration, error) {
	plain := strings.ToLower(strings.ReplaceAll(s, " ", ""))
	if seconds, err := strconv.ParseFloat(s, 64); err == nil {
		plain = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(plain, "d"), 10, 16); err == nil {
		plain = fmt.Sprint(24*days, "h")
	}
	d, err := time.ParseDuration(plain)
	if err != nil || d < 0 || d > longestDuration {
		return 0, fmt.Errorf(`%q is not a duration; write seconds, or a number and a unit as in "500ms", "30s" or "5m", up to a year`, Cut(s, 40))
	}
	return d, nil
}

// Duration words d with no more precision than a reader wants.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d >= 48*time.Hour:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	case d >= time.Hour:
		d = d.Round(time.Minute)
	}
	s := d.Round(time.Second).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}
