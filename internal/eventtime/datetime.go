package eventtime

import (
	"bytes"
	"encoding/binary"
)

const dateTimeLen = len("2006-01-02T15:04:05")

// parseDateTime reads RFC 3339 and the variants that databases and loggers
// write. The caller has checked the length and the date's two hyphens.
func parseDateTime(text []byte) (int64, error) {
	head, rest := (*[dateTimeLen]byte)(text), text[dateTimeLen:]
	// Close up the separators, to convert yyyymmdd and ddhhmmss a word each.
	front, back := binary.LittleEndian.Uint64(head[:]), binary.LittleEndian.Uint64(head[11:])
	dayText := uint64(binary.LittleEndian.Uint16(head[8:]))
	date, okDate := digitPairs(front&0xffffffff | front>>8&0xffff00000000 | dayText<<48)
	clock, okClock := digitPairs(back&0xffff | back>>8&0xffff0000 | back>>16&0xffff00000000 | dayText<<48)
	if !okDate || !okClock || head[10]|0x20 != 't' && head[10] != ' ' || head[13] != ':' || head[16] != ':' {
		return 0, errNotTime
	}

	var nsec uint64
	if len(rest) >= 2 && (rest[0] == '.' || rest[0] == ',') && rest[1]-'0' <= 9 {
		i := 1
		for ; i < len(rest) && rest[i]-'0' <= 9; i++ {
			if i <= 9 {
				nsec = nsec*10 + uint64(rest[i]-'0')
			}
		}
		nsec *= powersOfTen[max(10-i, 0)]
		rest = rest[i:]
	}
	var offset int64
	if len(rest) > 1 || len(rest) == 1 && rest[0]|0x20 != 'z' {
		var ok bool
		if offset, ok = parseZone(rest); !ok {
			return 0, errNotTime
		}
	}

	year, month, day := date&0xff*100+date>>16&0xff, date>>32&0xff, date>>48
	hour, minute, second := clock&0xff, clock>>16&0xff, clock>>32&0xff
	// Second 60 is a leap second, which Unix time counts as the next one.
	if month-1 > 11 || day-1 >= daysIn(month, year) || hour > 23 || minute > 59 || second > 60 {
		return 0, errNoSuchDay
	}
	return FromSeconds(daysSinceEpoch(year, month, day)*86400+int64(hour*3600+minute*60+second)-offset, int64(nsec))
}

// digitPairs converts eight ASCII digits to four numbers of 16 bits each.
func digitPairs(word uint64) (pairs uint64, ok bool) {
	n := word - 0x3030303030303030
	return (n*10 + n>>8) & 0x00ff00ff00ff00ff, (n|(word+0x4646464646464646))&0x8080808080808080 == 0
}

// parseZone returns the seconds east of UTC that follow a time of day.
func parseZone(zone []byte) (offset int64, ok bool) {
	named := len(zone) >= 4 && zone[len(zone)-4] == ' ' && bytes.EqualFold(zone[len(zone)-3:], []byte("UTC"))
	if named {
		if zone = zone[:len(zone)-4]; len(zone) == 0 {
			return 0, true
		}
	}
	if zone[0] == ' ' {
		zone = zone[1:]
	}
	var digits [4]byte
	switch {
	case len(zone) == 1:
		return 0, zone[0]|0x20 == 'z'
	case len(zone) == 3:
		digits = [4]byte{zone[1], zone[2], '0', '0'}
	case len(zone) == 5:
		digits = [4]byte(zone[1:])
	case len(zone) == 6 && zone[3] == ':':
		digits = [4]byte{zone[1], zone[2], zone[4], zone[5]}
	default:
		return 0, false
	}
	pairs, ok := digitPairs(uint64(binary.LittleEndian.Uint32(digits[:])) | 0x30303030<<32)
	hours, minutes := int64(pairs&0xff), int64(pairs>>16&0xff)
	offset = hours*3600 + minutes*60
	if !ok || hours > 23 || minutes > 59 || named && offset != 0 {
		return 0, false
	}
	if zone[0] == '-' {
		return -offset, true
	}
	return offset, zone[0] == '+'
}

func daysIn(month, year uint64) uint64 {
	switch {
	case month != 2:
		return 30 + (month+month>>3)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// daysSinceEpoch counts years from March, which puts the leap day last, and
// adds one 400-year cycle so that they stay positive.
func daysSinceEpoch(year, month, day uint64) int64 {
	const daysTo1970 = 146097 + 719469
	y, m := uint32(year)+400, uint32(month)
	if m <= 2 {
		y, m = y-1, m+12
	}
	return int64(y*365+y/4-y/100+y/400+(153*(m-3)+2)/5+uint32(day)) - daysTo1970
}
