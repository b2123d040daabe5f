package conform

import (
	"encoding/binary"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"flightd/internal/vec"
)

// view is one row of a string_view or binary_view array. A value of up to maxInline bytes
// follows its length in place of the other fields.
type view struct{ length, prefix, buffer, offset int32 }

const (
	viewBytes = 16
	maxInline = 12
)

// flattenStrings returns the offsets and bytes of a string or binary array of any flavour.
func (f *flattener) flattenStrings(d arrow.ArrayData, valid vec.Bits) ([][]byte, error) {
	var text keys
	var err error
	if _, ok := d.DataType().(arrow.BinaryViewDataType); ok {
		text, err = f.joinViews(d, valid)
	} else if err = checkOffsets(d, len(vec.Buffer(d, 2))); err == nil {
		text = ownStrings(d)
	}
	if err == nil && f.plain.ID() == arrow.STRING {
		err = checkUTF8(text, valid)
	}
	return [][]byte{vec.Raw(text.offsets), text.bytes}, err
}

// ownStrings returns just d's own bytes, with offsets from 0.
func ownStrings(d arrow.ArrayData) keys {
	var offsets []int32
	var first int
	if hasLargeOffsets(d.DataType()) {
		offsets, first = rebase[int32](vec.Offsets[int64](d))
	} else {
		offsets, first = rebase[int32](vec.Offsets[int32](d))
	}
	return keys{bytes: vec.Buffer(d, 2)[first:][:offsets[d.Len()]], offsets: offsets}
}

func (f *flattener) joinViews(d arrow.ArrayData, valid vec.Bits) (keys, error) {
	views, buffers := vec.Values[view](d), make([][]byte, len(d.Buffers())-2)
	for i := range buffers {
		buffers[i] = vec.Buffer(d, 2+i)
	}
	offsets, total := make([]int32, len(views)+1), 0
	for row, v := range views {
		if valid.Has(row) {
			if v.length < 0 || v.length > maxInline && !v.within(buffers) {
				return keys{}, refuse(row, "the view points outside its buffers")
			}
			total += int(v.length)
		}
		offsets[row+1] = int32(total)
	}
	if err := f.allowance.spend(int64(total)); err != nil {
		return keys{}, err
	}
	// A short value is copied with its padding, which the next values overwrite.
	out, raw := make([]byte, total+maxInline), vec.Raw(views)
	for row, v := range views {
		switch at := offsets[row]; {
		case at == offsets[row+1]:
		case v.length <= maxInline:
			*(*[maxInline]byte)(out[at:]) = [maxInline]byte(raw[row*viewBytes+4:])
		default:
			copy(out[at:], buffers[v.buffer][v.offset:][:v.length])
		}
	}
	return keys{bytes: out[:total], offsets: offsets}, nil
}

func (v view) within(buffers [][]byte) bool {
	return v.buffer >= 0 && int(v.buffer) < len(buffers) && v.offset >= 0 && int(v.offset)+int(v.length) <= len(buffers[v.buffer])
}

// viewsOf returns the buffers of a view array. Only long values are copied to the second, so
// that no byte is sent twice.
func viewsOf(text keys) [][]byte {
	views := make([]view, len(text.offsets)-1)
	raw, long := vec.Raw(views), []byte{}
	for row := range views {
		value := text.at(row)
		if len(value) <= maxInline {
			views[row].length = int32(len(value))
			copy(raw[row*viewBytes+4:], value)
			continue
		}
		if len(long) == 0 {
			long = make([]byte, 0, len(text.bytes)-int(text.offsets[row]))
		}
		views[row] = view{length: int32(len(value)), prefix: int32(binary.LittleEndian.Uint32(value)), offset: int32(len(long))}
		long = append(long, value...)
	}
	return [][]byte{raw, long}
}

// checkUTF8 looks at single rows only if the bytes as a whole give cause to.
func checkUTF8(text keys, valid vec.Bits) error {
	if isASCII(text.bytes) || utf8.Valid(text.bytes) && !splitsRune(text) {
		return nil
	}
	for row := range len(text.offsets) - 1 {
		if value := text.at(row); valid.Has(row) && !utf8.Valid(value) {
			return refuse(row, "%s is not UTF-8; decode it first, or store it as binary", quote(value))
		}
	}
	return nil
}

func isASCII(text []byte) bool {
	var bits uint64
	for ; len(text) >= 32; text = text[32:] {
		words := vec.View[uint64](text[:32])
		bits |= words[0] | words[1] | words[2] | words[3]
	}
	for _, b := range text {
		bits |= uint64(b)
	}
	return bits&0x8080808080808080 == 0
}

func splitsRune(text keys) bool {
	for _, offset := range text.offsets {
		if int(offset) < len(text.bytes) && !utf8.RuneStart(text.bytes[offset]) {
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
