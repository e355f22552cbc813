package eventtime

import "encoding/binary"

// A unit is how many digits stand before the decimal point of the largest
// number that is taken for it: seconds are below 1e11, and so on.
type unit int

const (
	bySize  unit = 0
	seconds unit = 11
	millis  unit = 14
	micros  unit = 17
	nanos   unit = 20
)

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// maxDigits is how many digits a count of nanoseconds can have.
const maxDigits = 19

// parseEpoch reads a decimal number, with any sign, fraction and exponent.
// Digits finer than a nanosecond are dropped.
func parseEpoch(text []byte, u unit, errSyntax error) (int64, error) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	// The number is 0.digits times ten to the power of point, and digits holds
	// kept of them, the first of which is not zero.
	var digits uint64
	var kept, point, i int
	for len(text)-i >= 8 && kept <= maxDigits-8 && text[0] != '0' {
		eight, ok := eightDigits(binary.LittleEndian.Uint64(text[i:]))
		if !ok {
			break
		}
		digits, kept, point, i = digits*1e8+eight, kept+8, point+8, i+8
	}
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		if kept == 0 && text[i] == '0' {
			continue
		}
		point++
		if kept < maxDigits {
			digits, kept = digits*10+uint64(text[i]-'0'), kept+1
		}
	}
	if i == 0 {
		return 0, errSyntax
	}
	if i+1 < len(text) && text[i] == '.' && text[i+1]-'0' <= 9 {
		for i++; i < len(text) && text[i]-'0' <= 9; i++ {
			if kept == 0 && text[i] == '0' {
				point--
			} else if kept < maxDigits {
				digits, kept = digits*10+uint64(text[i]-'0'), kept+1
			}
		}
	}
	if i < len(text) {
		exponent, ok := parseExponent(text[i:])
		if !ok {
			return 0, errSyntax
		}
		point += exponent
	}
	if u == bySize {
		for u = seconds; u < nanos && point > int(u); {
			u += millis - seconds
		}
	}
	point += int(nanos - u)
	switch {
	case digits == 0 || point <= 0:
		return 0, nil
	case point > maxDigits:
		return 0, errRange
	case point >= kept:
		digits *= powersOfTen[point-kept]
	default:
		digits /= powersOfTen[kept-point]
	}
	switch {
	case negative && digits <= -minSeconds*1e9:
		return -int64(digits), nil
	case !negative && digits < maxSeconds*1e9:
		return int64(digits), nil
	}
	return 0, errRange
}

// eightDigits converts eight ASCII digits at once, the first in the low byte.
func eightDigits(word uint64) (n uint64, ok bool) {
	n, ok = digitPairs(word)
	n = (n*100 + n>>16) & 0x0000ffff0000ffff
	return (n*10000 + n>>32) & 0xffffffff, ok
}

func parseExponent(text []byte) (exponent int, ok bool) {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return 0, false
	}
	sign, digits := 1, text[1:]
	switch digits[0] {
	case '-':
		sign, digits = -1, digits[1:]
	case '+':
		digits = digits[1:]
	}
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		// The cap is beyond what any record's worth of zeros could offset.
		exponent = min(exponent*10+int(c-'0'), 2e8)
	}
	return sign * exponent, len(digits) > 0
}
