// Package javatext appends values as Java and Jackson print them.
package javatext

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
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
	end := len(to)
	to = slices.Grow(to, len(replacement)*len(data)+1)
	to = to[:cap(to)]
	for at := 0; at < len(data); at++ {
		single := singles[data[at]]
		// In binary data only this rare case branches; a branch per byte is mispredicted half the time.
		if at+1 < len(data) && single.leadBits&data[at+1]&^(data[at+1]<<1) != 0 {
			size, valid := sequence(data[at:])
			if at += size - 1; valid {
				end += copy(to[end:], data[at+1-size:at+1])
				continue
			}
		}
		binary.LittleEndian.PutUint32(to[end:], single.text)
		end += int(single.size)
	}
	return to[:end]
}

// singles has what each byte becomes by itself. leadBits is 0x80 if it can start a sequence.
var singles = func() (table [256]struct {
	text           uint32
	size, leadBits uint8
}) {
	for b := range table {
		table[b].text, table[b].size = uint32(b), 1
		if b >= utf8.RuneSelf {
			table[b].text, table[b].size = binary.LittleEndian.Uint32([]byte(replacement+"\x00")), uint8(len(replacement))
		}
		if b >= 0xc2 && b <= 0xf4 {
			table[b].leadBits = 0x80
		}
	}
	return table
}()

// sequence measures the sequence that starts with a lead byte.
func sequence(data []byte) (size int, valid bool) {
	lead := data[0]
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
	for at := 0; at < len(data); at++ {
		if len(data)-at >= 8 && !hasEscape(binary.LittleEndian.Uint64(data[at:])) {
			at += 7
		} else if b := data[at]; b < ' ' || b == '"' || b == '\\' {
			to = AppendEscape(AppendUTF8(to, data[from:at]), rune(b))
			from = at + 1
		}
	}
	return append(AppendUTF8(to, data[from:]), '"')
}

// hasEscape looks at eight bytes at once: a byte below the one subtracted borrows into its top bit.
func hasEscape(word uint64) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	return ((word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&^word&tops != 0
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
