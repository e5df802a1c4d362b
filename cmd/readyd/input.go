package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/readyd/readyd/internal/base/text"
)

// readInput reads a file that should be small, to one byte past the limit of 1 MiB.
func readInput(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxInput+1))
}

const maxInput = 1 << 20

// readCAs reads the file that --tls-ca names.
func readCAs(path string) (*x509.CertPool, error) {
	pem, err := readInput(path)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text.Decode(pem))) {
		return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", path)
	}
	return pool, nil
}

// stdin returns standard input, read so that Ctrl-C still ends the command.
func stdin(cmd *cobra.Command) io.Reader { return interruptible{cmd.Context(), cmd.InOrStdin()} }

type interruptible struct {
	ctx    context.Context
	source io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	var n int
	buffer, done := make([]byte, len(p)), make(chan error, 1)
	go func() { // if it is left behind, the process is about to exit
		var err error
		n, err = r.source.Read(buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buffer[:n]), err
	case <-r.ctx.Done():
		return 0, errors.New("interrupted")
	}
}
