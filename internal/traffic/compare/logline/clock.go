package logline

import (
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Clock reads the times that the lines of one log bear, to the second.
type Clock struct {
	// Zone is for times that name none.
	Zone *time.Location
	// Now gives the year to dates that have none.
	Now time.Time

	// date is the text of the last date, which most lines share, and day its meaning.
	date string
	day  time.Time
}

// Of returns the first date and time in a line.
func (c *Clock) Of(line string) (time.Time, bool) {
	head := cut(line)
	for i := 3; i+6 <= len(head); i++ {
		if head[i] != ':' || head[i+3] != ':' {
			continue
		}
		hour, minute, second := twoDigits(head[i-2:]), twoDigits(head[i+1:]), twoDigits(head[i+4:])
		if hour < 0 || minute < 0 || second < 0 || !c.readDate(head[:i-3]) {
			continue
		}
		year, month, day := c.day.Date()
		if offset, ok := offsetIn(head[i+6:]); ok {
			return time.Date(year, month, day, hour, minute, second, 0, time.UTC).Add(-offset), true
		}
		return time.Date(year, month, day, hour, minute, second, 0, c.Zone), true
	}
	return epochIn(line)
}

// twoDigits returns -1 for anything else. The first may be a space.
func twoDigits(s string) int {
	switch {
	case len(s) < 2 || !isDigit(s[1]):
		return -1
	case s[0] == ' ':
		return int(s[1] - '0')
	case !isDigit(s[0]):
		return -1
	}
	return int(s[0]-'0')*10 + int(s[1]-'0')
}

// readDate reads the date that text ends in.
func (c *Clock) readDate(text string) bool {
	if c.date != "" && strings.HasSuffix(text, c.date) {
		return true
	}
	for _, layout := range [...]string{"2006-01-02", "02/Jan/2006", "2006/01/02", "02 Jan 2006", "02-Jan-2006", "Jan _2"} {
		date := text[max(0, len(text)-len(layout)):]
		day, err := time.Parse(layout, date)
		if err != nil {
			continue
		}
		if day.Year() == 0 {
			day = day.AddDate(c.Now.Year(), 0, 0)
			if day.After(c.Now.AddDate(0, 0, 2)) {
				day = day.AddDate(-1, 0, 0)
			}
		}
		c.date, c.day = strings.Clone(date), day
		return true
	}
	return false
}

// offsetIn reads the zone that follows the seconds.
func offsetIn(text string) (time.Duration, bool) {
	text = strings.TrimPrefix(strings.TrimLeft(text, ".,0123456789"), " ")
	if strings.HasPrefix(text, "UTC") || strings.HasPrefix(text, "Z") && (len(text) == 1 || !isLetter(text[1])) {
		return 0, true
	}
	if len(text) < 5 || text[0] != '+' && text[0] != '-' || text[1] == ' ' {
		return 0, false
	}
	hours, minutes := twoDigits(text[1:]), twoDigits(strings.TrimPrefix(text[3:], ":"))
	offset := time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
	if text[0] == '-' {
		offset = -offset
	}
	return offset, hours >= 0 && minutes >= 0
}

// epochIn reads a JSON line's time in seconds, milliseconds, microseconds or nanoseconds since 1970.
func epochIn(line string) (time.Time, bool) {
	if !strings.HasPrefix(line, "{") {
		return time.Time{}, false
	}
	for _, name := range [...]string{"ts", "time", "timestamp", "t"} {
		digits, _, _ := strings.Cut(gjson.Get(line, name).String(), ".")
		if len(digits) < 10 {
			continue
		}
		if seconds, err := strconv.ParseUint(digits[:10], 10, 40); err == nil {
			return time.Unix(int64(seconds), 0), true
		}
	}
	return time.Time{}, false
}
