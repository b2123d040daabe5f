package deltalog

import (
	"fmt"
	"path"
	"slices"

	"flightd/internal/snapshot"
)

// The table features that a log may declare.
const (
	columnMapping   = "columnMapping"
	deletionVectors = "deletionVectors"
	timestampNtz    = "timestampNtz"
	// changeDataFeed is for writers only. With no change files, readers take changes from the add and remove actions.
	changeDataFeed = "changeDataFeed"
	// ownedFeature keeps out other writers, which must refuse a feature that they do not know.
	ownedFeature = "flightdIsTheOnlyWriter"
	// stoppedFeature keeps out readers in the same way, while the log cannot show the table.
	stoppedFeature = "flightdStoppedPublishing"
)

// action is one line of a commit, or one row of a checkpoint. One field is set.
type action struct {
	CommitInfo *commitInfo `json:"commitInfo,omitempty"`
	Protocol   *protocol   `json:"protocol,omitempty"`
	Metadata   *metadata   `json:"metaData,omitempty"`
	Remove     *remove     `json:"remove,omitempty"`
	Add        *add        `json:"add,omitempty"`
}

type commitInfo struct {
	Timestamp  int64    `json:"timestamp"`
	Operation  string   `json:"operation"`
	Parameters struct{} `json:"operationParameters"`
	Engine     string   `json:"engineInfo"`
	// Source is the table version whose rows it shows.
	Source int64 `json:"flightdVersion"`
}

type protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitempty"`
	WriterFeatures   []string `json:"writerFeatures"`
}

// newProtocol declares column mapping as a table feature, not by reader version 2, which some readers accept and
// then ignore.
func newProtocol(features []string) *protocol {
	p := &protocol{1, 7, features, append(slices.Clone(features), changeDataFeed, ownedFeature)}
	if len(features) > 0 {
		p.MinReaderVersion = 3
	}
	return p
}

type metadata struct {
	ID     string `json:"id"`
	Format struct {
		Provider string   `json:"provider"`
		Options  settings `json:"options"`
	} `json:"format"`
	Schema string `json:"schemaString"`
	// PartitionColumns is empty: the files hold those columns, and their statistics skip as well.
	PartitionColumns []string `json:"partitionColumns"`
	Configuration    settings `json:"configuration"`
	CreatedTime      int64    `json:"createdTime"`
}

// settings is a map that is written but never read back, because a checkpoint encodes maps differently from a
// commit.
type settings map[string]string

// UnmarshalJSON implements json.Unmarshaler.
func (*settings) UnmarshalJSON([]byte) error { return nil }

type add struct {
	Path             string   `json:"path"`
	PartitionValues  settings `json:"partitionValues"`
	Size             int64    `json:"size"`
	ModificationTime int64    `json:"modificationTime"`
	DataChange       bool     `json:"dataChange"`
	Stats            string   `json:"stats"`
	Vector           *vector  `json:"deletionVector,omitempty"`
}

type remove struct {
	Path              string `json:"path"`
	DeletionTimestamp int64  `json:"deletionTimestamp"`
	DataChange        bool   `json:"dataChange"`
	// Extended says that PartitionValues and Size are set.
	Extended        bool     `json:"extendedFileMetadata"`
	PartitionValues settings `json:"partitionValues"`
	Size            int64    `json:"size"`
	Vector          *vector  `json:"deletionVector,omitempty"`
}

// The folders of a log, inside its table's. Delta's vacuums pass over names that start with "_".
const (
	logDir    = "_delta_log"
	vectorDir = "_deletion_vectors"
)

// The names of a log's files.
const (
	commitSuffix     = ".json"
	checkpointSuffix = ".checkpoint.parquet"
	lastCheckpoint   = "_last_checkpoint"
)

func (l *Log) path(parts ...string) string { return path.Join(l.table.Dir(), path.Join(parts...)) }

func (l *Log) versionPath(version int64, suffix string) string {
	return l.path(logDir, fmt.Sprintf("%020d%s", version, suffix))
}

// dataName is a data file's path from the table's folder, so the folder can be moved or copied.
func (l *Log) dataName(id snapshot.FileID) string { return path.Base(l.table.Path(id)) }
