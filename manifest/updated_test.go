package manifest

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"flightd/internal/snapshot"
)

func TestUpdatedRowsAreStored(t *testing.T) {
	some := roaring.BitmapOf(3, 5)
	record, err := encode(pack(nil, []snapshot.Edit{{Updated: map[snapshot.FileID]*roaring.Bitmap{1: some, 2: nil}}}))
	if err != nil {
		t.Fatal(err)
	}
	var stored []storedEdit
	if err := decode(record, &stored); err != nil {
		t.Fatal(err)
	}
	updated := unpack(nil, stored)[0].Updated
	if all, listed := updated[2]; len(updated) != 2 || !updated[1].Equals(some) || !listed || all != nil {
		t.Errorf("the updated rows came back as %v", updated)
	}
}
