package format

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/dedupconsumer/dedupconsumer/internal/selector"
)

// An empty message or list has no bytes, but is present, as it is in JSON.
var (
	textFalse       = []byte("false")
	textTrue        = []byte("true")
	textEmptyObject = []byte("{}")
	textEmptyArray  = []byte("[]")
)

// uvarint reads at b[i:], and returns a negative position if it cannot.
func uvarint(b []byte, i int) (n uint64, next int) {
	if uint(i) < uint(len(b)) && b[i] < 0x80 {
		return uint64(b[i]), i + 1
	}
	for shift := uint(0); uint(i) < uint(len(b)); shift += 7 {
		c := b[i]
		if i++; shift == 63 && c > 1 {
			break
		}
		if n |= uint64(c&0x7f) << (shift & 63); c < 0x80 {
			return n, i
		}
	}
	return 0, -1
}

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// setAppended picks what has been appended to the scratch space to give out.
func setAppended(p *selector.Picks, n *selector.Node, out []byte) {
	p.SetText(n, out[len(p.Scratch):])
	p.Scratch = out
}

func boolText(b bool) []byte {
	if b {
		return textTrue
	}
	return textFalse
}

// appendFloat writes the fewest digits that tell f from its neighbours.
func appendFloat(out []byte, f float64, bits int) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(out, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(out, f, 'f', -1, bits)
}

func appendUUID(out, id []byte) []byte {
	out = hex.AppendEncode(out, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		out = hex.AppendEncode(append(out, '-'), group)
	}
	return out
}

// Longer decimals compare as bytes, since printing them takes quadratic time.
const (
	maxDecimalBytes = 512
	maxDecimalScale = 1000
)

// appendDecimal writes a big-endian two's complement number with scale digits
// after the point.
func appendDecimal(out, unscaled []byte, scale int) []byte {
	negative := len(unscaled) > 0 && unscaled[0] >= 0x80
	var word [8]byte
	if negative {
		out = append(out, '-')
		binary.BigEndian.PutUint64(word[:], math.MaxUint64)
	}
	// A fixed-size decimal is mostly padding.
	for len(unscaled) > len(word) && unscaled[0] == word[0] && (unscaled[1] >= 0x80) == negative {
		unscaled = unscaled[1:]
	}
	start := len(out)
	if len(unscaled) <= len(word) {
		copy(word[len(word)-len(unscaled):], unscaled)
		size := binary.BigEndian.Uint64(word[:])
		if negative {
			size = -size
		}
		out = strconv.AppendUint(out, size, 10)
	} else {
		size := new(big.Int).SetBytes(unscaled)
		if negative {
			size.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), size)
		}
		out = size.Append(out, 10)
	}
	if scale == 0 {
		return out
	}
	for len(out)-start <= scale {
		out = slices.Insert(out, start, '0')
	}
	return slices.Insert(out, len(out)-scale, '.')
}
