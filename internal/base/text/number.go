package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// ParseNumber reads a finite number. "1%" is 0.01.
func ParseNumber(s string) (float64, error) {
	plain := strings.TrimSpace(s)
	if digits, ok := strings.CutSuffix(plain, "%"); ok {
		plain = strings.TrimSpace(digits) + "e-2"
	}
	n, err := strconv.ParseFloat(plain, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, fmt.Errorf(`%q is not a number; write it as in 42, 0.01 or "1%%"`, Cut(s, 40))
	}
	return n, nil
}

// Number words n: a whole one exactly, and any other to four significant digits.
func Number(n float64) string {
	switch size := math.Abs(n); {
	case size == 0:
		return "0" // never "-0"
	case size >= 1e21 || size < 1e-9:
		return strconv.FormatFloat(n, 'g', 4, 64)
	case size >= 1000:
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'g', 4, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// ParseSize reads a number of bytes. As in systemd and df, "1M" is "1MiB", while "1MB" is a million.
func ParseSize(s string) (int64, error) {
	plain := strings.ToLower(strings.TrimSpace(s))
	digits := strings.TrimRightFunc(plain, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	scale := sizeScale(plain[len(digits):])
	n *= scale
	if err != nil || scale == 0 || !(n >= 0 && n < 1<<62) {
		return 0, fmt.Errorf(`%q is not a size; write a number and a unit, as in "512MiB" or "2GB"`, Cut(s, 40))
	}
	return int64(math.Round(n)), nil
}

// sizeScale returns the bytes in a unit, or 0 if there is no such unit.
func sizeScale(unit string) float64 {
	if unit == "" || unit == "b" {
		return 1
	}
	power := float64(strings.IndexByte("kmgtp", unit[0]) + 1)
	switch rest := unit[1:]; {
	case power == 0:
	case rest == "b":
		return math.Pow(1000, power)
	case rest == "" || rest == "i" || rest == "ib":
		return math.Pow(1024, power)
	}
	return 0
}

// Size words a number of bytes, to about three digits.
func Size(bytes int64) string {
	n, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for n >= 1024 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	if n >= 100 {
		n = math.Round(n)
	}
	return Number(math.Round(n*10)/10) + " " + units[0]
}
