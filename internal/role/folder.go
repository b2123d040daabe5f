package role

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

// memberFile says that a server has run on this data folder, and not only been refused.
func (n *Node) memberFile() string { return filepath.Join(n.options.Dir, "member") }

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
