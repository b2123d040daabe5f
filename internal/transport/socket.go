package transport

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// ListenOnSocket makes a Unix socket, and its folder if need be. The process's umask decides who may connect.
// It replaces a socket that nobody listens on, and no other file.
func ListenOnSocket(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// Of two servers that start at once, the second must not remove the socket that the first has just made.
	defer lockFolder(filepath.Dir(path))()
	if err := removeStaleSocket(path); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	made, err := os.Lstat(path)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return socket{listener, sync.OnceValue(func() error {
		now, err := os.Lstat(path)
		listener.SetUnlinkOnClose(err == nil && os.SameFile(made, now))
		return listener.Close()
	})}, nil
}

// socket is a listener that removes its file when it closes, unless another has taken the file's place.
type socket struct {
	net.Listener
	close func() error
}

func (s socket) Close() error { return s.close() }

func removeStaleSocket(path string) error {
	if file, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	} else if file.Mode().Type() != fs.ModeSocket {
		return errors.New("a file that is not a socket is there; choose another path")
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		return errors.Join(errors.New("a running server listens there"), conn.Close())
	} else if !errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("the socket there may be in use: %w", err)
	}
	return os.Remove(path)
}

// lockFolder gives up after a second, as any user who can read the folder could hold its lock for ever.
func lockFolder(path string) (unlock func()) {
	folder, err := os.Open(path)
	if err != nil {
		return func() {}
	}
	for range 100 {
		if syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != syscall.EWOULDBLOCK {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return func() { _ = folder.Close() }
}

// exceptOnSockets is TLS for every connection but those of a Unix socket, for which Flight has no scheme with TLS.
type exceptOnSockets struct {
	credentials.TransportCredentials
}

func (e exceptOnSockets) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if _, local := conn.(*net.UnixConn); local {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	return e.TransportCredentials.ServerHandshake(conn)
}
