package selector

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	eachByte = 0x0101010101010101
	highBits = 0x8080808080808080
)

// at returns zero past the end, which no rule of JSON accepts.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func skipSpace(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i] <= ' ' && uint64(1<<' '|1<<'\n'|1<<'\r'|1<<'\t')>>(b[i]&63)&1 != 0 {
		i++
	}
	return i
}

// stopBytes sets the high bit in the first byte of word that is a quote, a
// backslash or a control character. Later bytes may be marked wrongly.
func stopBytes(word uint64) uint64 {
	// Flipping bit 1 moves the quote to just above the control characters.
	return ((word ^ eachByte*2 - eachByte*0x21) | (word ^ eachByte*'\\' - eachByte)) &^ word & highBits
}

// Past longString bytes, a string repays the set-up of vector instructions.
const longString = 64

// plainEnd returns the position of the first quote, backslash or control
// character from i on, or the end.
func plainEnd(b []byte, i int) int {
	b = b[:len(b):len(b)]
	for long := i + longString; i+8 <= len(b); {
		if stops := stopBytes(binary.LittleEndian.Uint64(b[i : i+8])); stops != 0 {
			return i + bits.TrailingZeros64(stops)>>3
		}
		if i += 8; i == long {
			i += plainRun(b[i:])
			long = i + 32
		}
	}
	for i < len(b) && b[i] >= ' ' && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

// plainRun returns how many bytes at the start of b are surely plain. It looks
// only so far, or a string with many escapes would take quadratic time.
func plainRun(b []byte) int {
	b = b[:min(len(b), 1024)]
	if quote := bytes.IndexByte(b, '"'); quote >= 0 {
		b = b[:quote]
	}
	if slash := bytes.IndexByte(b, '\\'); slash >= 0 {
		b = b[:slash]
	}
	rest := b
	for ; len(rest) >= 32; rest = rest[32:] {
		w, x := binary.LittleEndian.Uint64(rest), binary.LittleEndian.Uint64(rest[8:])
		y, z := binary.LittleEndian.Uint64(rest[16:]), binary.LittleEndian.Uint64(rest[24:])
		const spaces = eachByte * ' '
		if ((w-spaces)&^w|(x-spaces)&^x|(y-spaces)&^y|(z-spaces)&^z)&highBits != 0 {
			break
		}
	}
	return len(b) - len(rest)
}

// stringEnd validates the rest of a string, from i to its closing quote.
func stringEnd(b []byte, i int) int {
	for {
		if i = plainEnd(b, i); at(b, i) == '"' {
			return i + 1
		}
		if at(b, i) != '\\' {
			return ^i
		}
		switch at(b, i+1) {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			i += 2
		case 'u':
			end := i + 6
			for i += 2; i < end; i++ {
				if c := at(b, i); c-'0' > 9 && c|0x20-'a' > 5 {
					return ^i
				}
			}
		default:
			return ^(i + 1)
		}
	}
}

func wordEnd(b []byte, i int, word string) int {
	if len(b)-i >= len(word) && string(b[i:i+len(word)]) == word {
		return i + len(word)
	}
	return ^i
}

func numberEnd(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else if i = digitsEnd(b, i); i < 0 {
		return i
	}
	if at(b, i) == '.' {
		if i = digitsEnd(b, i+1); i < 0 {
			return i
		}
	}
	if at(b, i)|0x20 != 'e' {
		return i
	}
	if i++; at(b, i) == '+' || at(b, i) == '-' {
		i++
	}
	return digitsEnd(b, i)
}

// digitsEnd passes one or more digits.
func digitsEnd(b []byte, i int) int {
	if at(b, i)-'0' > 9 {
		return ^i
	}
	for ; i+8 <= len(b); i += 8 {
		word := binary.LittleEndian.Uint64(b[i : i+8])
		if others := ((word - eachByte*'0') | (word + eachByte*(0x7f-'9'))) & highBits; others != 0 {
			return i + bits.TrailingZeros64(others)>>3
		}
	}
	for at(b, i)-'0' <= 9 {
		i++
	}
	return i
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnescaped decodes the inside of a string that stringEnd has passed.
// Nothing becomes U+FFFD, as it would in most decoders, because different IDs
// would then be equal: bytes that are not UTF-8 stay, and a lone surrogate
// gets the three bytes of its own code point.
func appendUnescaped(dst, s []byte) []byte {
	for {
		slash := bytes.IndexByte(s, '\\')
		if slash < 0 {
			return append(dst, s...)
		}
		dst, s = append(dst, s[:slash]...), s[slash:]
		if s[1] != 'u' {
			dst, s = append(dst, escapes[s[1]]), s[2:]
			continue
		}
		r := hexRune(s[2:6])
		if s = s[6:]; len(s) >= 6 && s[0] == '\\' && s[1] == 'u' && utf16.IsSurrogate(r) {
			if pair := utf16.DecodeRune(r, hexRune(s[2:6])); pair != utf8.RuneError {
				r, s = pair, s[6:]
			}
		}
		if utf16.IsSurrogate(r) {
			dst = append(dst, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
}

func hexRune(digits []byte) (r rune) {
	for _, c := range digits {
		r = r<<4 | rune(c&15+c>>6*9)
	}
	return r
}
