package role

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

// memberFile says that a server has run on a data folder, and not only been refused. It holds that server's last role.
func memberFile(dir string) string { return filepath.Join(dir, "member") }

func (n *Node) noteRole() {
	if n.manifest.HasLog() { // Without the file, a later start may be refused, and says what to do.
		_ = os.WriteFile(memberFile(n.options.Dir), []byte(n.role(n.state.Load())), 0o600)
	}
}

// Follows reports whether the server of a data folder is a standby or a replica, or was when it stopped.
func Follows(dir string) bool {
	last, _ := os.ReadFile(memberFile(dir)) // A folder without a log has none.
	return Role(last) == Standby || Role(last) == Replica
}

// checkFolder fails if the manifest's folder is gone.
func (n *Node) checkFolder() error {
	if _, err := os.Stat(n.manifest.Dir()); err != nil {
		return fmt.Errorf("the data folder is lost, so this server stops; start it with --standby, and it is rebuilt from the store: %w", err)
	}
	return nil
}

// watchFolder gives up the role once the data folder is lost. Badger's open files would keep a primary's heartbeats
// going while all its commits fail, and so no standby would take over.
func (n *Node) watchFolder(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(n.pollInterval()):
		}
		if n.lostErr = n.checkFolder(); n.lostErr != nil {
			slog.Error("the data folder is lost, so this server stops", "data", n.options.Dir)
			n.leave()
			return
		}
	}
}
