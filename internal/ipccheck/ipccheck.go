// Package ipccheck vets the headers of Arrow IPC messages before arrow-go reads them.
//
// arrow-go allocates by the counts that a header claims and follows its offsets wherever they
// lead. Running out of memory or stack cannot be recovered from, so both are ruled out here.
// What can only make it panic is left to its own recovery.
package ipccheck

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"flightd/internal/fault"
)

const (
	// maxFields bounds a schema's columns, with their nested fields.
	maxFields = 1 << 16
	// maxDepth is above a table's own limit, whose error comes later and can name the column.
	maxDepth = 256
	// maxHeaderBytes bounds the text and metadata entries of one header. The header's size does not,
	// since many entries may point to the same bytes.
	maxHeaderBytes = 32 << 20
	entryBytes     = 64
)

// Slots and type tags, from Message.fbs and Schema.fbs.
const (
	messageType, messageHeader, messageMetadata        = 1, 2, 4
	schemaFields, schemaMetadata                       = 1, 2
	fieldName, fieldTypeTag, fieldType                 = 0, 2, 3
	fieldDictionary, fieldChildren, fieldMetadata      = 4, 5, 6
	dictionaryID, dictionaryData, dictionaryIsDelta    = 0, 1, 2
	batchRows, batchBuffers, batchVariadicCounts       = 0, 2, 4
	messageBodyLength, batchCompression                = 3, 3
	entryKey, entryValue, timestampZone, unionTypeIDs  = 0, 1, 1, 1
	timestampTag, unionTag, binaryViewTag, utf8ViewTag = 10, 14, 23, 24
)

// Stream checks the messages of one stream, in order. The zero value is ready.
type Stream struct {
	// views counts the view arrays in a record batch, and dictionaryViews those in each dictionary.
	views           int
	dictionaryViews map[int64]int
	// storedBytes is the size of a stream that flightd wrote, or else 0.
	storedBytes int
}

// Message is what a header says of its body.
type Message struct {
	// Dictionary is the id of the dictionary that it replaces or, with Delta, extends.
	Dictionary *int64
	Delta      bool
}

// Check returns an error unless the header is safe to read with a body of this size.
func (s *Stream) Check(header []byte, bodyBytes int) (m Message, err error) {
	c := &checker{buffer: buffer{bytes: header}, storedBytes: s.storedBytes}
	message := c.follow(0)
	c.metadata(message, messageMetadata)
	switch content := c.table(message, messageHeader); ipc.MessageType(c.number(message, messageType, 1)) {
	case ipc.MessageSchema:
		c.dictionaryViews = map[int64]int{}
		c.metadata(content, schemaMetadata)
		s.views, s.dictionaryViews = c.fields(content, schemaFields, 0), c.dictionaryViews
	case ipc.MessageRecordBatch:
		c.batch(content, s.views, bodyBytes)
	case ipc.MessageDictionaryBatch:
		m = Message{new(c.number(content, dictionaryID, 8)), c.number(content, dictionaryIsDelta, 1) != 0}
		c.batch(c.table(content, dictionaryData), s.dictionaryViews[*m.Dictionary], bodyBytes)
	default:
		c.malformed("is not a schema, a dictionary or a record batch")
	}
	return m, c.err
}

// CheckFooter returns an error unless the footer of an Arrow file is safe to read.
func CheckFooter(footer []byte) error {
	const footerSchema = 1 // From File.fbs.
	c := &checker{buffer: buffer{bytes: footer}, dictionaryViews: map[int64]int{}}
	schema := c.table(c.follow(0), footerSchema)
	c.metadata(schema, schemaMetadata)
	c.fields(schema, schemaFields, 0)
	return c.err
}

type checker struct {
	buffer
	fieldCount, spent, storedBytes int
	dictionaryViews                map[int64]int
}

func (c *checker) spend(bytes int) {
	if c.spent += bytes; c.spent > maxHeaderBytes+8*c.storedBytes {
		c.fail(fault.Exhausted("the names and metadata of an Arrow message may have %d bytes", maxHeaderBytes))
	}
}

func (c *checker) text(table, slot int) {
	_, length := c.vector(table, slot, 1)
	c.spend(length)
}

func (c *checker) metadata(table, slot int) {
	for entry := range c.tables(table, slot) {
		c.spend(entryBytes)
		c.text(entry, entryKey)
		c.text(entry, entryValue)
	}
}

// fields returns how many view arrays a batch has for a list of fields.
func (c *checker) fields(table, slot, depth int) (views int) {
	for field := range c.tables(table, slot) {
		if c.fieldCount++; c.fieldCount > maxFields+c.storedBytes/16 {
			c.fail(fault.Exhausted("a schema may have %d columns, nested fields included", maxFields))
		} else if depth > maxDepth {
			c.fail(fault.Invalid("the schema is nested over %d levels deep", maxDepth))
		}
		c.text(field, fieldName)
		c.metadata(field, fieldMetadata)
		own := c.fields(field, fieldChildren, depth+1)
		switch c.number(field, fieldTypeTag, 1) {
		case timestampTag:
			c.text(c.table(field, fieldType), timestampZone)
		case unionTag:
			_, ids := c.vector(c.table(field, fieldType), unionTypeIDs, 4)
			c.spend(ids * entryBytes)
		case binaryViewTag, utf8ViewTag:
			own++
		}
		if encoding := c.table(field, fieldDictionary); encoding != absent {
			id := c.number(encoding, dictionaryID, 8)
			c.dictionaryViews[id] = max(c.dictionaryViews[id], own)
		} else {
			views += own
		}
	}
	return views
}

func (c *checker) batch(batch, views, bodyBytes int) {
	if batch == absent {
		c.malformed("has no batch")
	}
	if c.storedBytes > 0 && c.table(batch, batchCompression) != absent {
		c.malformed("says that it is compressed")
	}
	if rows := c.number(batch, batchRows, 8); rows < 0 || rows > math.MaxInt32 {
		c.fail(fault.Exhausted("a batch may have %d rows, and this one claims %d", math.MaxInt32, rows))
	}
	first, buffers := c.vector(batch, batchBuffers, 16)
	// Buffers that shared their bytes would let a small body stand for any amount of data.
	left := int64(bodyBytes)
	for i := range buffers {
		length := c.read(first+16*i+8, 8)
		if left -= length; length < 0 || left < 0 {
			c.malformed("lists buffers that are larger than its body")
		}
	}
	first, counts := c.vector(batch, batchVariadicCounts, 8)
	if first != absent && counts < views {
		c.malformed("lacks a count of buffers for a view column")
	}
	left = int64(buffers)
	for i := range counts {
		count := c.read(first+8*i, 8)
		if left -= count; count < 0 || left < 0 {
			c.malformed("claims more buffers for a view column than there are")
		}
	}
}
