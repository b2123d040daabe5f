package value

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"flightd/internal/vec"
)

// maxNumberDigits limits a literal's length and its exponent. Every double fits.
const maxNumberDigits = 1100

// Parse reads text as a value of t's kind. It does not round it to t, or check t's range.
func Parse(t arrow.DataType, text string) (Value, error) {
	c, trimmed := KindOf(t), strings.TrimSpace(text)
	switch c {
	case KindBinary:
		return parseBytes(t, text)
	case KindBool:
		return parseBool(trimmed)
	case KindDate, KindTimestamp:
		return parseTimestampAs(t, trimmed)
	case KindTime:
		return parseTime(trimmed)
	case KindDuration:
		return parseDuration(trimmed)
	}
	if c == KindFloat && IsFloatWord(trimmed) {
		f, err := strconv.ParseFloat(trimmed, 64)
		return Float(f), err
	}
	return ParseNumber(trimmed)
}

// IsFloatWord reports whether text spells NaN or an infinity.
func IsFloatWord(text string) bool {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "nan", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity":
		return true
	}
	return false
}

// ParseNumber reads a decimal number exactly, with a scale that is not negative.
func ParseNumber(text string) (Value, error) {
	digits, exponent := text, 0
	var err error
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		digits = text[:at]
		exponent, err = strconv.Atoi(text[at+1:])
	}
	whole, fraction, _ := strings.Cut(digits, ".")
	if len(text) > maxNumberDigits || exponent > maxNumberDigits || exponent < -maxNumberDigits {
		return Value{}, fmt.Errorf("the number %.40q is out of range: the limit is %d digits", text, maxNumberDigits)
	}
	if err == nil && !strings.ContainsAny(fraction, "+-") {
		scale := int32(len(fraction) - exponent)
		if n, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil {
			return Decimal(n, scale).Rescale(max(scale, 0), Floor).signed(strings.HasPrefix(text, "-")), nil
		}
		if n, ok := new(big.Int).SetString(whole+fraction, 10); ok {
			return BigDecimal(n, scale).Rescale(max(scale, 0), Floor), nil
		}
	}
	return Value{}, fmt.Errorf("%.40q is not a number", text)
}

func parseBool(text string) (Value, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return Bool(true), nil
	case "false", "f", "no", "n", "0":
		return Bool(false), nil
	}
	return Value{}, fmt.Errorf("%.40q is not a boolean: write TRUE or FALSE", text)
}

// UUIDForm shows, in messages, how a UUID is written.
const UUIDForm = "write 32 hex digits, as in 123e4567-e89b-12d3-a456-426614174000"

// ParseUUID reads a UUID in either letter case, with all of its hyphens or none.
func ParseUUID(text []byte) (id [16]byte, ok bool) {
	id, err := uuid.ParseBytes(text)
	return id, err == nil && (len(text) == 32 || len(text) == 36)
}

// parseBytes reverses escapeBytes. For 16 fixed bytes it also reads a UUID.
func parseBytes(t arrow.DataType, text string) (Value, error) {
	if arrow.TypeEqual(t, vec.UUID) {
		if id, ok := ParseUUID([]byte(text)); ok && (t == vec.UUID || strings.Contains(text, "-")) {
			return Text(string(id[:])), nil
		} else if t == vec.UUID && !strings.Contains(text, `\x`) { // A parameter of bytes comes escaped.
			return Value{}, fmt.Errorf("%.40q is not a UUID: %s", text, UUIDForm)
		}
	}
	parts := strings.Split(text, `\`)
	raw := []byte(parts[0])
	for _, part := range parts[1:] {
		var err error
		if len(part) >= 3 && part[0] == 'x' {
			if raw, err = hex.AppendDecode(raw, []byte(part[1:3])); err == nil {
				raw = append(raw, part[3:]...)
				continue
			}
		}
		return Value{}, fmt.Errorf(`%.40q is not a binary value: a backslash must start \xHH, as in \x5C for itself`, text)
	}
	return Text(string(raw)), nil
}
