package form

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// The text of a string or a binary is itself. That of any other value is encoded, so that texts compare as DuckDB
// compares values. Each value, item and field starts with one of these bytes, and a list ends with endTag.
const (
	endTag byte = iota
	valueTag
	nullTag
)

func isString(t arrow.DataType) bool { return t.ID() == arrow.STRING || t.ID() == arrow.BINARY }

// textsOf returns the texts of a column's rows, which may alias it.
func textsOf(arena *vec.Arena, c vec.Column) []string {
	if c.Entries != nil && c.Entries.Len() <= c.Len() {
		return lookUp(nil, c, textsOf)
	}
	joined, texts := JoinedTexts(arena, c.Plain(arena)), make([]string, c.Len())
	for i := range texts {
		text := joined.At(i)
		texts[i] = unsafe.String(unsafe.SliceData(text), len(text))
	}
	return texts
}

// JoinedTexts returns the texts of a plain array end to end.
func JoinedTexts(arena *vec.Arena, a arrow.Array) vec.Strings {
	if isString(a.DataType()) {
		return vec.StringsOf(a.Data())
	}
	joined, encode := vec.Strings{Offsets: make([]int32, a.Len()+1)}, encoder(arena, a.Data())
	for row := range a.Len() {
		joined.Bytes = encode(joined.Bytes, row)
		joined.Offsets[row+1] = int32(len(joined.Bytes))
	}
	vec.CheckOffset(len(joined.Bytes))
	return joined
}

// FromTexts is the inverse of textsOf.
func FromTexts(t arrow.DataType, valid []byte, texts []string) arrow.Array {
	if !isString(t) {
		d := newDecoder(t)
		for i, text := range texts {
			if !(vec.Bits{Bytes: valid}).Has(i) {
				text = string(nullTag)
			}
			d.decode(text)
		}
		return vec.NewArray(d.data())
	}
	offsets, total := make([]int32, len(texts)+1), 0
	for i, text := range texts {
		total += len(text)
		offsets[i+1] = int32(total)
	}
	vec.CheckOffset(total)
	joined := make([]byte, total)
	for i, text := range texts {
		copy(joined[offsets[i]:], text)
	}
	return vec.NewArray(vec.NewData(t, len(texts), valid, [][]byte{vec.Raw(offsets), joined}))
}

// An encodeFunc appends the encoding of one row.
type encodeFunc func(dst []byte, row int) []byte

func encoder(arena *vec.Arena, d arrow.ArrayData) encodeFunc {
	valid, encode := vec.Validity(d), valueEncoder(arena, d)
	return func(dst []byte, row int) []byte {
		if !valid.Has(row) {
			return append(dst, nullTag)
		}
		return encode(append(dst, valueTag), row)
	}
}

func valueEncoder(arena *vec.Arena, d arrow.ArrayData) encodeFunc {
	switch t := d.DataType(); {
	case HasWords(t):
		words := Words(arena, vec.ColumnOf(vec.NewArray(d)))
		return func(dst []byte, row int) []byte {
			return binary.BigEndian.AppendUint64(dst, uint64(words[row]^math.MinInt64))
		}
	case isString(t):
		texts := vec.StringsOf(d)
		return func(dst []byte, row int) []byte {
			// 0,1 stands for a zero byte and 0,0 ends the text, so a prefix sorts first.
			for _, b := range texts.At(row) {
				if dst = append(dst, b); b == 0 {
					dst = append(dst, 1)
				}
			}
			return append(dst, 0, 0)
		}
	case t.ID() == arrow.STRUCT:
		var fields []encodeFunc
		for i := range d.Children() {
			fields = append(fields, encoder(arena, vec.StructField(d, i)))
		}
		return func(dst []byte, row int) []byte {
			for _, encode := range fields {
				dst = encode(dst, row)
			}
			return dst
		}
	case vec.IsList(t):
		lists := vec.ListsOf(d)
		encode := encoder(arena, lists.Items)
		return func(dst []byte, row int) []byte {
			for item := lists.Offsets[row]; item < lists.Offsets[row+1]; item++ {
				dst = encode(dst, int(item))
			}
			return append(dst, endTag)
		}
	}
	values, width, isDecimal := vec.FixedBytes(d), vec.Width(d.DataType()), arrow.IsDecimal(d.DataType().ID())
	return func(dst []byte, row int) []byte {
		dst = append(dst, values[row*width:][:width]...)
		if encoded := dst[len(dst)-width:]; isDecimal {
			slices.Reverse(encoded)
			encoded[0] ^= 0x80
		}
		return dst
	}
}

// A decoder gathers encoded values in an array.
type decoder struct {
	t        arrow.DataType
	valid    []bool
	words    []int64
	bytes    []byte
	offsets  []int32
	children []*decoder
}

func newDecoder(t arrow.DataType) *decoder {
	d := &decoder{t: t, offsets: []int32{0}}
	for _, field := range vec.Children(t) {
		d.children = append(d.children, newDecoder(field.Type))
	}
	return d
}

// decode adds the value at the start of text, and returns the rest.
func (d *decoder) decode(text string) string {
	valid := text[0] == valueTag
	d.valid, text = append(d.valid, valid), text[1:]
	switch {
	case HasWords(d.t):
		var word int64
		if valid {
			word, text = int64(binary.BigEndian.Uint64([]byte(text[:8])))^math.MinInt64, text[8:]
		}
		d.words = append(d.words, word)
	case isString(d.t):
		if valid {
			var escaped string
			escaped, text, _ = strings.Cut(text, "\x00\x00")
			d.bytes = append(d.bytes, strings.ReplaceAll(escaped, "\x00\x01", "\x00")...)
		}
		d.offsets = append(d.offsets, int32(len(d.bytes)))
	case d.t.ID() == arrow.STRUCT:
		for _, field := range d.children {
			if valid {
				text = field.decode(text)
			} else {
				field.decode(string(nullTag))
			}
		}
	case vec.IsList(d.t):
		if valid {
			for text[0] != endTag {
				text = d.children[0].decode(text)
			}
			text = text[1:]
		}
		d.offsets = append(d.offsets, int32(len(d.children[0].valid)))
	default:
		width := vec.Width(d.t)
		d.bytes = append(d.bytes, make([]byte, width)...)
		if stored := d.bytes[len(d.bytes)-width:]; valid {
			text = text[copy(stored, text):]
			if arrow.IsDecimal(d.t.ID()) {
				stored[0] ^= 0x80
				slices.Reverse(stored)
			}
		}
	}
	return text
}

func (d *decoder) data() arrow.ArrayData {
	n := len(d.valid)
	valid := Bitmap(n, func(i int) bool { return d.valid[i] })
	switch {
	case HasWords(d.t):
		return FromWords(d.t, valid, d.words).Data()
	case isString(d.t):
		return vec.NewData(d.t, n, valid, [][]byte{vec.Raw(d.offsets), d.bytes})
	case d.t.ID() == arrow.STRUCT:
		var fields []arrow.ArrayData
		for _, field := range d.children {
			fields = append(fields, field.data())
		}
		return vec.NewData(d.t, n, valid, nil, fields...)
	case vec.IsList(d.t):
		lists := vec.Lists{Valid: vec.Bits{Bytes: valid}, Offsets: d.offsets, Items: d.children[0].data()}
		if fixed, ok := d.t.(*arrow.FixedSizeListType); ok {
			lists = lists.Pad(int(fixed.Len()))
		}
		return lists.Build(d.t)
	}
	return vec.NewData(d.t, n, valid, [][]byte{d.bytes})
}
