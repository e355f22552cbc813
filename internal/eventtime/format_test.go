package eventtime

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

const instant = 1714557600e9 // 2024-05-01T10:00:00Z

var parseCases = []struct {
	format, text string
	want         int64
	err          error
}{
	{"", "2024-05-01T10:00:00Z", instant, nil},
	{"", "2024-05-01t10:00:00z", instant, nil},
	{"", "2024-05-01 10:00:00", instant, nil},
	{"", "2024-05-01T15:30:00+05:30", instant, nil},
	{"", "2024-05-01 02:00:00 -0800", instant, nil},
	{"", "2024-05-01 10:00:00+00", instant, nil},
	{"", "2024-05-01 10:00:00.000 UTC", instant, nil},
	{"", "2024-05-01 10:00:00,5 +0000 UTC", instant + 5e8, nil},
	{"", "2024-05-01T10:00:00.1234567899Z", instant + 123456789, nil},
	{"", "2024-05-01T09:59:60Z", instant, nil},
	{"", "1678-01-01T00:00:00Z", minSeconds * 1e9, nil},
	{"", "2261-12-31T23:59:59.999999999Z", maxSeconds*1e9 - 1, nil},
	{"", "1677-12-31T23:59:59Z", 0, errRange},
	{"", "2262-01-01T00:00:00Z", 0, errRange},
	{"", "0000-01-01T00:00:00Z", 0, errRange},
	{"", "2100-02-29T00:00:00Z", 0, errNoSuchDay},
	{"", "2024-04-31T00:00:00Z", 0, errNoSuchDay},
	{"", "2024-05-01T24:00:00Z", 0, errNoSuchDay},
	{"", "2024-05-01T10:00:00.Z", 0, errNotTime},
	{"", "2024-05-01T10:00:00 PST", 0, errNotTime},
	{"", "2024-05-01T10:00:00+02:00 UTC", 0, errNotTime},
	{"", "2024-05-01T10:00:00 ", 0, errNotTime},
	{"", "2024-05-01", 0, errNotTime},
	{"", "", 0, errNotTime},
	{"", "1.", 0, errNotTime},
	{"", "1e", 0, errNotTime},
	{"", "0", 0, nil},
	{"", "-1.5", -15e8, nil},
	{"", "0.3", 3e8, nil},
	{"", "1714557600.000000001", instant + 1, nil},
	{"", "1714557600000.5", instant + 5e5, nil},
	{"", "1714557600000000", instant, nil},
	{"", "1714557600000000001", instant + 1, nil},
	{"", "1.7145576E9", instant, nil},
	{"", "1.7145576e+12", instant, nil},
	{"", "99999999999", 0, errRange},
	{"", "100000000000", 1e17, nil},
	{"", "100000000000000", 1e17, nil},
	{"", "100000000000000000", 1e17, nil},
	{"", "18446744073709551617", 0, errRange},
	{"", "1e99999999999999999999", 0, errRange},
	{"", "1e-99999999999999999999", 0, nil},
	{"unix", "1714557600000", 0, errRange},
	{"unix_ms", "5", 5e6, nil},
	{"unix_us", "5", 5e3, nil},
	{"unix_ns", "5.9", 5, nil},
	{"unix", "2024-05-01T10:00:00Z", 0, errNotNumber},
	{"02/Jan/2006:15:04:05 -0700", "01/May/2024:12:00:00 +0200", instant, nil},
	{"2006-01-02", "2024-05-01", instant - 36000e9, nil},
	{"2006-01-02", "9999-05-01", 0, errRange},
	{"2006-01-02", "1714557600", 0, errLayout},
	{time.RFC1123, "Wed, 01 May 2024 10:00:00 GMT", instant, nil},
	{time.RFC1123, "Wed, 01 May 2024 10:00:00 PST", 0, errZoneName},
}

func TestParse(t *testing.T) {
	for _, c := range parseCases {
		f, err := ParseFormat(c.format)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := f.Parse([]byte(c.text)); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("%q as %q = %d, %v; want %d, %v", c.text, c.format, got, err, c.want, c.err)
		}
	}
}

func TestParseFormatRefusesWhatIsNoLayout(t *testing.T) {
	for _, name := range []string{"unix_s", "yyyy-MM-dd", "%Y-%m-%d", "iso8601", "rfc3339", "15:04:05", time.Stamp} {
		if _, err := ParseFormat(name); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestFromUnitsDoesNotOverflow(t *testing.T) {
	for _, unit := range []time.Duration{1, time.Microsecond, time.Millisecond, 24 * time.Hour} {
		low, high := minSeconds*1e9/int64(unit), maxSeconds*1e9/int64(unit)
		for count, ok := range map[int64]bool{low: true, high - 1: true, low - 1: false, high: false, math.MaxInt64: false, math.MinInt64: false} {
			if got, err := FromUnits(count, unit); (err == nil) != ok || ok && got != count*int64(unit) {
				t.Errorf("FromUnits(%d, %v) = %d, %v", count, unit, got, err)
			}
		}
	}
}

var (
	modelNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?(\d+))?$`)
	modelDate   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:)(\d\d)([.,]\d+)?(?: ?(?:[Zz]|([-+](?:[01]\d|2[0-3]))(?::?([0-5]\d))?))?( (?i:UTC))?$`)
)

// checkAgainstModel reads text with exact fractions or the standard library.
func checkAgainstModel(t *testing.T, text string) {
	t.Helper()
	got, err := Format{}.Parse([]byte(text))
	var want *big.Int
	if m := modelNumber.FindStringSubmatch(text); m != nil {
		if len(m[3]) > 3 {
			return // too large for the model; TestParse has such cases
		}
		n, _ := new(big.Rat).SetString(text)
		scale := int64(1e9)
		for _, limit := range []int64{1e11, 1e14, 1e17} {
			if new(big.Rat).Abs(n).Cmp(big.NewRat(limit, 1)) >= 0 {
				scale /= 1000
			}
		}
		n.Mul(n, big.NewRat(scale, 1))
		want = new(big.Int).Quo(n.Num(), n.Denom())
	} else if m := modelDate.FindStringSubmatch(text); m != nil {
		zone := (m[5] + "+00")[:3] + ":" + (m[6] + "00")[:2]
		second := strings.Replace(m[3], "60", "59", 1)
		if when, err := time.Parse(time.RFC3339, m[1]+"T"+m[2]+second+m[4]+zone); err == nil && (m[7] == "" || zone[1:] == "00:00") {
			if second != m[3] {
				when = when.Add(time.Second)
			}
			want = big.NewInt(when.Unix())
			want.Mul(want, big.NewInt(1e9)).Add(want, big.NewInt(int64(when.Nanosecond())))
		}
	}
	valid := want != nil && want.Cmp(big.NewInt(minSeconds*1e9)) >= 0 && want.Cmp(big.NewInt(maxSeconds*1e9)) < 0
	if (err == nil) != valid || valid && got != want.Int64() {
		t.Fatalf("%q = %d, %v; want %v", text, got, err, want)
	}
}

func TestParseAgreesWithTheModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 10000 {
		zone := time.FixedZone("", (rng.IntN(96)-48)*900)
		date := time.Unix(rng.Int64N(2e10)-1e10, rng.Int64N(1e9)).In(zone).Format(time.RFC3339Nano)
		number := strconv.FormatFloat(rng.NormFloat64()*math.Pow10(rng.IntN(30)-10), "fe"[rng.IntN(2)], rng.IntN(20), 64)
		for _, text := range []string{date, number} {
			checkAgainstModel(t, text)
			damaged := []byte(text)
			damaged[rng.IntN(len(damaged))] = "0139/:-+. eZ\xff"[rng.IntN(13)]
			checkAgainstModel(t, string(damaged))
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range parseCases {
		f.Add(c.text)
	}
	f.Fuzz(checkAgainstModel)
}

func BenchmarkParse(b *testing.B) {
	for _, text := range []string{"2024-05-01T10:00:00.123Z", "1714557600123"} {
		b.Run(text, func(b *testing.B) {
			for raw := []byte(text); b.Loop(); {
				if _, err := (Format{}).Parse(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
