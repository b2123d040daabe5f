package cast

import (
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/simd"
	"flightd/internal/vec"
)

// maxInline is the longest value that a view holds itself, after its length.
const maxInline = 12

// normalizeStrings returns the offsets and bytes of a string or binary array of any flavour.
func (f *normalizer) normalizeStrings(d arrow.ArrayData, valid vec.Bits) ([][]byte, error) {
	var text vec.Strings
	var err error
	if _, ok := d.DataType().(arrow.BinaryViewDataType); ok {
		text, err = f.joinViews(d, valid)
	} else if err = checkOffsets(d, len(vec.Buffer(d, 2))); err == nil {
		text = vec.StringsOf(d)
	}
	if err == nil && f.plain.ID() == arrow.STRING {
		err = checkUTF8(text, valid)
	}
	return [][]byte{vec.Raw(text.Offsets), text.Bytes}, err
}

func (f *normalizer) joinViews(d arrow.ArrayData, valid vec.Bits) (vec.Strings, error) {
	views, buffers := vec.Values[arrow.ViewHeader](d), make([][]byte, len(d.Buffers())-2)
	for i := range buffers {
		buffers[i] = vec.Buffer(d, 2+i)
	}
	offsets, total := make([]int32, len(views)+1), 0
	for row := range views {
		if v := &views[row]; valid.Has(row) {
			if v.Len() < 0 || !v.IsInline() && !isWithin(v, buffers) {
				return vec.Strings{}, refuse(row, "the view points outside its buffers")
			}
			total += v.Len()
		}
		offsets[row+1] = int32(total)
	}
	if err := f.memory.Add(int64(total)); err != nil {
		return vec.Strings{}, err
	}
	// A short value is copied with its padding, which the next values overwrite.
	out, raw := make([]byte, total+maxInline), vec.Raw(views)
	for row := range views {
		switch at, v := offsets[row], &views[row]; {
		case at == offsets[row+1]:
		case v.IsInline():
			*(*[maxInline]byte)(out[at:]) = [maxInline]byte(raw[row*arrow.ViewHeaderSizeBytes+4:])
		default:
			copy(out[at:], buffers[v.BufferIndex()][v.BufferOffset():][:v.Len()])
		}
	}
	return vec.Strings{Bytes: out[:total], Offsets: offsets}, nil
}

func isWithin(v *arrow.ViewHeader, buffers [][]byte) bool {
	buffer, offset := int(v.BufferIndex()), int(v.BufferOffset())
	return buffer >= 0 && buffer < len(buffers) && offset >= 0 && offset+v.Len() <= len(buffers[buffer])
}

// checkUTF8 tests all the bytes at once, and single rows only if that fails.
func checkUTF8(text vec.Strings, valid vec.Bits) error {
	if simd.IsASCII(text.Bytes) || utf8.Valid(text.Bytes) && !splitsRune(text) {
		return nil
	}
	for row := range len(text.Offsets) - 1 {
		if value := text.At(row); valid.Has(row) && !utf8.Valid(value) {
			return refuse(row, "%s is not UTF-8; decode it first, or store it as binary", quote(value))
		}
	}
	return nil
}

func splitsRune(text vec.Strings) bool {
	for _, offset := range text.Offsets {
		if int(offset) < len(text.Bytes) && !utf8.RuneStart(text.Bytes[offset]) {
			return true
		}
	}
	return false
}

// quote returns the start of a string for an error message.
func quote(text []byte) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}
