//go:build linux

package plainxz_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mikelolasagasti/xz"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/kmod/internal/unpack/plainxz"
)

func unpack(blocks []plainxz.Block) (plain []byte, err error) {
	err = plainxz.Stream(blocks, func(r io.Reader) error {
		plain, err = io.ReadAll(io.LimitReader(r, 64<<20))
		return err
	})
	return plain, err
}

func pack(t testing.TB, plain []byte, flags string) []byte {
	return []byte(testenv.Run(t, "xz", append(strings.Fields(flags), "-c", testenv.Write(t, "plain", plain))...))
}

// mixed has machine code, noise that xz stores as it is, and runs of each period.
func mixed(t testing.TB, size int) (plain []byte) {
	code, random := testenv.Read(t, must.Get(os.Executable())), rand.NewChaCha8([32]byte{})
	for i := 1; len(plain) < size; i++ {
		noise := make([]byte, size/20)
		must.Get(random.Read(noise))
		plain = slices.Concat(plain, code[i*size/8%(len(code)/2):][:size/8], noise, bytes.Repeat(noise[:i*3], size/100))
	}
	return plain
}

func TestUnpacksWhatXZPacks(t *testing.T) {
	large, small := mixed(t, 6<<20), mixed(t, 300<<10)
	for flags, plain := range map[string][]byte{
		"-0": large, "--lzma2=preset=0,dict=4KiB,lp=4,lc=0,pb=4": large, "-1 -T2 --block-size=1000001": large,
		"-9e": small, "--check=none": small, "--check=crc32": small, "--check=sha256": small, "-6": {1},
		"--lzma2=lc=4,pb=0": small, "--lzma2=lc=1,lp=3,pb=1,dict=96KiB": small, "-2": make([]byte, 9<<20),
	} {
		blocks := plainxz.Blocks(pack(t, plain, flags), 64<<20)
		if len(blocks) == 0 {
			t.Errorf("xz %s: not taken", flags)
		}
		for i, b := range blocks {
			if got, err := unpack(blocks[i:]); err != nil || !bytes.Equal(got, plain[b.Offset:]) {
				t.Errorf("xz %s, from block %d: %d bytes differ: %v", flags, i, len(got), err)
			}
		}
	}
	plain := pack(t, small, "-0")
	for _, other := range [][]byte{pack(t, small, "--x86 --lzma2"), slices.Concat(plain, plain), pack(t, small, "-9")} {
		if plainxz.Blocks(other, 32<<20) != nil {
			t.Error("a file that is not plain was taken")
		}
	}
}

// agree fails if a file is taken, and then gives another outcome than with a general decoder.
func agree(t *testing.T, file []byte) {
	blocks := plainxz.Blocks(file, 1<<20)
	if blocks == nil {
		return
	}
	got, err := unpack(blocks)
	var want []byte
	r, wantErr := xz.NewReader(bytes.NewReader(file), 1<<20)
	if wantErr == nil {
		want, wantErr = io.ReadAll(io.LimitReader(r, 64<<20))
	}
	if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
		t.Fatalf("%x gives %d bytes (%v), want %d (%v)", file, len(got), err, len(want), wantErr)
	}
}

func TestEachChangedByteAgreesWithAGeneralDecoder(t *testing.T) {
	for _, flags := range []string{"-0 --check=none", "-0 -T2 --block-size=700 --check=crc32"} {
		file := pack(t, mixed(t, 2000), flags)
		for i := range file {
			for _, change := range []byte{1, 0x20, 0x80, file[i]} {
				file[i] ^= change
				agree(t, file)
				file[i] ^= change
			}
		}
	}
}

func FuzzAgreesWithAGeneralDecoder(f *testing.F) {
	f.Add(pack(f, mixed(f, 2000), "-0 --check=none"))
	f.Add(pack(f, []byte("abababab"), "-0 --check=none"))
	f.Fuzz(agree)
}
