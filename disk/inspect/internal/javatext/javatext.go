// Package javatext appends values as Java and Jackson print them.
package javatext

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"
)

const replacement = "\uFFFD"

// AppendUTF8 appends data as Java decodes it: each malformed sequence becomes
// one U+FFFD, where Go would give one for each byte.
func AppendUTF8(to, data []byte) []byte {
	if utf8.Valid(data) {
		return append(to, data...)
	}
	for at := 0; at < len(data); {
		if data[at] < utf8.RuneSelf {
			to = append(to, data[at])
			at++
			continue
		}
		size, valid := sequence(data[at:])
		if valid {
			to = append(to, data[at:at+size]...)
		} else {
			to = append(to, replacement...)
		}
		at += size
	}
	return to
}

// sequence measures the sequence that starts with a byte above ASCII.
func sequence(data []byte) (size int, valid bool) {
	lead := data[0]
	if lead < 0xc2 || lead > 0xf4 {
		return 1, false
	}
	wantSize, least, most := 2, byte(0x80), byte(0xbf)
	if lead >= 0xf0 {
		wantSize = 4
	} else if lead >= 0xe0 {
		wantSize = 3
	}
	switch lead {
	case 0xe0:
		least = 0xa0
	case 0xf0:
		least = 0x90
	case 0xf4:
		most = 0x8f
	}
	for size = 1; size < wantSize; size++ {
		if size == len(data) || data[size] < least || data[size] > most {
			return size, false
		}
		least, most = 0x80, 0xbf
	}
	// Java reads a surrogate to its end before it refuses it.
	return size, lead != 0xed || data[1] < 0xa0
}

// AppendJSONString appends data in quotes, decoded as [AppendUTF8] does.
func AppendJSONString(to, data []byte) []byte {
	to = append(to, '"')
	from := 0
	for at, b := range data {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		to = AppendEscape(AppendUTF8(to, data[from:at]), rune(b))
		from = at + 1
	}
	return append(AppendUTF8(to, data[from:]), '"')
}

// AppendEscape appends JSON's escape for a character below U+10000.
func AppendEscape(to []byte, r rune) []byte {
	const digits = "0123456789ABCDEF"
	if at := bytes.IndexRune([]byte("\"\\\b\t\n\f\r"), r); at >= 0 {
		return append(to, '\\', `"\btnfr`[at])
	}
	return append(to, '\\', 'u', digits[r>>12&15], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}

// AppendJSONDouble appends a number as Double.toString gives it, in quotes if JSON has no such number.
func AppendJSONDouble(to []byte, value float64) []byte {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return append(to, `"NaN"`...)
	case math.IsInf(value, 1):
		return append(to, `"Infinity"`...)
	case math.IsInf(value, -1):
		return append(to, `"-Infinity"`...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		return appendWithPoint(to, strconv.AppendFloat(nil, value, 'f', -1, 64))
	}
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(nil, value, 'e', -1, 64), []byte("e"))
	power, _ := strconv.ParseInt(string(exponent), 10, 64)
	return strconv.AppendInt(append(appendWithPoint(to, mantissa), 'E'), power, 10)
}

func appendWithPoint(to, digits []byte) []byte {
	if to = append(to, digits...); bytes.IndexByte(digits, '.') < 0 {
		to = append(to, ".0"...)
	}
	return to
}
