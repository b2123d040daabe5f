package txn

import "context"

// expectNoRemovals is for a statement that has selected from a version of the table that it changes. It returns a
// conflict if a user has since removed or updated a row, and otherwise the check that none does. Added rows do not count:
// if the statement's filter matches none of them, the result is as if it had run before they came.
func (tt *TableTxn) expectNoRemovals(ctx context.Context, version int64) (Check, error) {
	check := func(_ context.Context, c Concurrent) error {
		if !c.Expires() && len(c.Removed()) > 0 {
			return c.Conflict("changed rows that this statement's subquery may have read")
		}
		return nil
	}
	read, pin, err := tt.Txn.Manifest.At(tt.start, version)
	if err != nil {
		return nil, err
	}
	defer pin.Release()
	return check, tt.Txn.Validate(ctx, read, tt.start.Version, check)
}
