package identity

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

const (
	keyFileName    = "identity.json"
	keyFileVersion = 1
)

type keyFile struct {
	Version   int    `json:"version"`
	MachineID string `json:"machine_id"`
	Seed      []byte `json:"ed25519_seed"`
	// Checksum keeps damage from passing for another key, or for a cloned image.
	Checksum string `json:"checksum"`
}

func (f keyFile) sum() string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%s\n%x", f.MachineID, f.Seed)))
}

// ownKey returns the key stored in dir, unless there is none or it was made on
// another machine. It never replaces a file that it cannot read.
func ownKey(dir, machineID string) (ed25519.PrivateKey, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state folder: %w", err)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the state folder: %w", err)
	}
	defer folder.Close()
	// Two first starts must end up with one key.
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, fmt.Errorf("cannot lock the state folder %s: %w", dir, err)
	}
	path := filepath.Join(dir, keyFileName)
	stored, err := readKeyFile(path)
	switch {
	case err == nil && (machineID == "" || machineID == stored.MachineID):
		return ed25519.NewKeyFromSeed(stored.Seed), nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	key := newKey()
	if err = writeKeyFile(path, keyFile{Version: keyFileVersion, MachineID: machineID, Seed: key.Seed()}); err == nil {
		err = folder.Sync()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot store the node's key: %w", err)
	}
	return key, nil
}

func readKeyFile(path string) (keyFile, error) {
	var f keyFile
	data, err := os.ReadFile(path)
	if err != nil {
		if target, linkErr := os.Readlink(path); linkErr == nil && errors.Is(err, fs.ErrNotExist) {
			return f, fmt.Errorf("the node's key %s is a link to %s, which is missing", path, target)
		}
		return f, fmt.Errorf("cannot read the node's key: %w", err)
	}
	err = json.Unmarshal(data, &f)
	if f.Version > keyFileVersion {
		return f, fmt.Errorf("the node's key %s has format %d, and this readyd reads up to %d: upgrade readyd", path, f.Version, keyFileVersion)
	}
	if err != nil || f.Version != keyFileVersion || len(f.Seed) != ed25519.SeedSize || f.Checksum != f.sum() {
		return f, fmt.Errorf("the node's key %s is damaged: restore it from a backup, or move it away to give this node a new identity", path)
	}
	return f, nil
}

func writeKeyFile(path string, f keyFile) error {
	f.Checksum = f.sum()
	data, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path)), renameio.IgnoreUmask())
}
