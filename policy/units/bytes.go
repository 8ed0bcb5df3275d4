// Package units reads and writes sizes and durations as people write them.
package units

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var (
	binaryUnits  = []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	decimalUnits = []string{"B", "KB", "MB", "GB", "TB", "PB", "EB"}

	sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?|\.\d+) *([A-Za-z]*)$`)
)

// ParseBytes reads a size such as "200GiB", "1.5GiB" or "2 GB", in any case.
// GiB and Gi count in 1024s, GB in 1000s, and a plain integer is bytes. Forms
// that tools disagree on ("2G", "010", "1,5GiB") are refused.
func ParseBytes(text string) (int64, error) {
	size := normalize(text)
	if err := checkNumerals(size); err != nil {
		return 0, fmt.Errorf("size %q %w", text, err)
	}
	match := sizePattern.FindStringSubmatch(size)
	if match == nil {
		return 0, fmt.Errorf("%q is not a size: write a number and a unit, such as 512MiB or 1.5GiB", text)
	}
	number, unit := match[1], match[2]
	unitBytes, err := bytesPerUnit(number, unit)
	if err != nil {
		return 0, fmt.Errorf("size %q %w", text, err)
	}
	if unitBytes == 1 && strings.Contains(number, ".") {
		return 0, fmt.Errorf("size %q is not a whole number of bytes: add a unit, such as %sGiB", text, number)
	}
	bytes := scale(number, unitBytes)
	if !bytes.IsInt64() {
		return 0, fmt.Errorf("size %q is too large: it must be below 8EiB", text)
	}
	return bytes.Int64(), nil
}

func bytesPerUnit(number, unit string) (int64, error) {
	if unit == "" || strings.EqualFold(unit, "bytes") {
		return 1, nil
	}
	binary, decimal := int64(1), int64(1)
	for i, name := range binaryUnits {
		switch {
		case strings.EqualFold(unit, name), strings.EqualFold(unit+"B", name):
			return binary, nil
		case strings.EqualFold(unit, decimalUnits[i]):
			return decimal, nil
		case strings.EqualFold(unit, name[:1]):
			return 0, fmt.Errorf("is ambiguous: write %s%s (powers of 1024) or %s%s (powers of 1000)",
				number, name, number, decimalUnits[i])
		}
		binary, decimal = binary*1024, decimal*1000
	}
	return 0, fmt.Errorf("has the unknown unit %q: use B, KiB, MiB, GiB, TiB, PiB or KB, MB, GB, TB, PB", unit)
}

// scale multiplies a decimal numeral without the error of floats, and drops the fraction.
func scale(numeral string, unit int64) *big.Int {
	whole, fraction, _ := strings.Cut(numeral, ".")
	product, _ := new(big.Int).SetString(whole+fraction, 10)
	product.Mul(product, big.NewInt(unit))
	return product.Quo(product, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil))
}

// FormatBytes rounds a size for people: "2GiB", "1.5MiB", "512B".
func FormatBytes(bytes int64) string {
	value, unit := float64(bytes), 0
	for math.Abs(value) >= 1023.5 && unit < len(binaryUnits)-1 {
		value /= 1024
		unit++
	}
	decimals := 1
	if math.Abs(value) >= 100 {
		decimals = 0
	}
	text := strconv.AppendFloat(make([]byte, 0, 32), value, 'f', decimals, 64)
	return strings.TrimSuffix(string(text), ".0") + binaryUnits[unit]
}

// ExactBytes writes a size that [ParseBytes] reads back unchanged, unless it
// is negative: "2GiB", "8193B".
func ExactBytes(bytes int64) string {
	unit := 0
	for bytes != 0 && bytes%1024 == 0 {
		bytes /= 1024
		unit++
	}
	return strconv.FormatInt(bytes, 10) + binaryUnits[unit]
}
