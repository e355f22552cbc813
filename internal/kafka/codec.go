package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a batch's compression, numbered as in its attributes.
type Codec int8

// Kafka's codecs.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// CodecNamed looks up a codec by its name in our configuration or a topic's.
func CodecNamed(name string) (Codec, bool) {
	codec, ok := map[string]Codec{
		"none": Uncompressed, "uncompressed": Uncompressed, "gzip": Gzip, "snappy": Snappy, "lz4": LZ4, "zstd": Zstd,
	}[name]
	return codec, ok
}

// MaxBatch limits what one batch may decompress to. Producers send about 1 MB.
const MaxBatch = 256 << 20

var errBatchTooLarge = fmt.Errorf("it decompresses to more than the limit of %d MiB", MaxBatch>>20)

// The options below are constants that the libraries accept, so there is no error to handle.
var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	lz4Writers  = sync.Pool{New: func() any {
		w := lz4.NewWriter(nil)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)) // the batch has a checksum
		return w
	}}
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(MaxBatch), zstd.IgnoreChecksum(true))
		return d
	})
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
		return e
	})
)

// compress appends src to dst in this codec.
func (c Codec) compress(dst, src []byte) []byte {
	switch c {
	case Gzip:
		return compressStream(&gzipWriters, dst, src)
	case LZ4:
		return compressStream(&lz4Writers, dst, src)
	case Snappy:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
		return dst[:len(dst)+len(s2.EncodeSnappy(dst[len(dst):cap(dst)], src))]
	case Zstd:
		return zstdEncoder().EncodeAll(src, dst)
	}
	return append(dst, src...)
}

func compressStream(writers *sync.Pool, dst, src []byte) []byte {
	w := writers.Get().(interface {
		io.WriteCloser
		Reset(io.Writer)
	})
	defer writers.Put(w)
	out := bytes.NewBuffer(dst)
	w.Reset(out)
	_, _ = w.Write(src) // a bytes.Buffer takes every write
	_ = w.Close()
	return out.Bytes()
}

// decompress appends what src holds to dst.
func (c Codec) decompress(dst, src []byte) ([]byte, error) {
	switch c {
	case Gzip:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err := r.Reset(bytes.NewReader(src)); err != nil {
			return nil, err
		}
		return decompressStream(dst, r)
	case LZ4:
		r := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(r)
		r.Reset(bytes.NewReader(src))
		return decompressStream(dst, r)
	case Snappy:
		return decompressSnappy(dst, src)
	case Zstd:
		out, err := zstdDecoder().DecodeAll(src, dst)
		if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			err = errBatchTooLarge
		}
		return out, err
	}
	return nil, fmt.Errorf("it has the unknown codec %d", c)
}

func decompressStream(dst []byte, r io.Reader) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	n, err := out.ReadFrom(io.LimitReader(r, MaxBatch+1))
	if n > MaxBatch {
		return nil, errBatchTooLarge
	}
	return out.Bytes(), err
}

// decompressSnappy reads one bare block, or the length-prefixed blocks of the
// Java client. The libraries that read those set no limit on the result.
func decompressSnappy(dst, src []byte) ([]byte, error) {
	const javaMagic, javaHeaderSize = "\x82SNAPPY\x00", 16
	limit := len(dst) + MaxBatch
	if len(src) < javaHeaderSize || !bytes.HasPrefix(src, []byte(javaMagic)) {
		return appendSnappyBlock(dst, src, limit)
	}
	var err error
	for src = src[javaHeaderSize:]; len(src) > 0 && err == nil; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, s2.ErrCorrupt
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		dst, err = appendSnappyBlock(dst, src[4:end], limit)
		src = src[end:]
	}
	return dst, err
}

func appendSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if size > limit-len(dst) {
		return nil, errBatchTooLarge
	}
	dst = slices.Grow(dst, size)
	_, err = s2.Decode(dst[len(dst):len(dst)+size], block)
	return dst[:len(dst)+size], err
}
