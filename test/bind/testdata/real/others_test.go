package user

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha512"
	"image"
	gopng "image/png"
	"math"
	"math/big"
	"math/cmplx"
	"strings"
	"sync"
	"testing"
	"unsafe"

	gozstd "github.com/klauspost/compress/zstd"

	"tenon/bindrt"
	"user/crypto"
	"user/gsl"
	"user/lua"
	"user/png"
	"user/xml"
	"user/zstd"
)

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(&b[0]) }

func TestZstd(t *testing.T) {
	plain := bytes.Repeat([]byte("mortise and tenon "), 50_000)
	packed := make([]byte, zstd.ZSTDCompressBound(uint64(len(plain))))
	stream := zstd.ZSTDCreateCCtx()
	defer zstd.ZSTDFreeCCtx(stream)
	zstd.ZSTDCCtxSetParameter(stream, zstd.ZSTD_c_checksumFlag, 1)
	in := zstd.ZSTDInBuffer{Src: pointer(plain), Size: uint64(len(plain))}
	out := zstd.ZSTDOutBuffer{Dst: pointer(packed), Size: uint64(len(packed))}
	if left := zstd.ZSTDCompressStream2(stream, &out, &in, zstd.ZSTD_e_end); left != 0 {
		t.Fatal(zstd.ZSTDGetErrorName(left))
	}
	if back, err := gozstd.DecodeTo(nil, packed[:out.Pos]); err != nil || !bytes.Equal(back, plain) || out.Pos > 1000 {
		t.Errorf("%d bytes came back from %d: %v", len(back), out.Pos, err)
	}
	if bounds := zstd.ZSTDCParamGetBounds(zstd.ZSTD_c_compressionLevel); bounds.UpperBound != zstd.ZSTDMaxCLevel() {
		t.Errorf("got %+v", bounds)
	}
}

func TestLua(t *testing.T) {
	l := lua.LuaLNewstate()
	defer lua.LuaClose(l)
	lua.LuaLOpenlibs(l)
	shout := bindrt.NewFunc(func(l *lua.LuaState) int32 {
		lua.LuaPushstring(l, strings.ToUpper(lua.LuaTolstring(l, 1, nil)))
		return 1
	})
	defer shout.Free()
	lua.LuaPushcclosure(l, shout, 0)
	lua.LuaSetglobal(l, "shout")
	lua.LuaLLoadstring(l, `io.stderr:flush()
		local ok, why = pcall(error, "caught")
		return shout(why .. coroutine.wrap(function() coroutine.yield(math.sqrt(2.25)) end)())`)
	status := lua.LuaPcallk(l, 0, 1, 0, 0, 0)
	if got := lua.LuaTolstring(l, -1, nil); status != lua.LUA_OK || got != "CAUGHT1.5" {
		t.Errorf("got %d and %q", status, got)
	}
}

func TestPNG(t *testing.T) {
	picture := image.NewNRGBA(image.Rect(0, 0, 40, 30))
	for i := range picture.Pix {
		picture.Pix[i] = byte(i * 7)
	}
	header := png.PngImage{Version: png.PNG_IMAGE_VERSION, Width: 40, Height: 30, Format: png.PNG_FORMAT_RGBA}
	file, size := make([]byte, 1<<16), uint64(1<<16)
	if png.PngImageWriteToMemory(&header, pointer(file), &size, 0, pointer(picture.Pix), 0, nil) == 0 {
		t.Fatal(bindrt.GoString(&header.Message[0]))
	}
	back, err := gopng.Decode(bytes.NewReader(file[:size]))
	if err != nil || !bytes.Equal(back.(*image.NRGBA).Pix, picture.Pix) {
		t.Errorf("the picture changed: %v", err)
	}
	header = png.PngImage{Version: png.PNG_IMAGE_VERSION}
	ok := png.PngImageBeginReadFromMemory(&header, png.PngConstVoidp(pointer(picture.Pix)), 100)
	if got := bindrt.GoString(&header.Message[0]); ok != 0 || got != "Not a PNG file" {
		t.Errorf("got %d and %q", ok, got)
	}
}

func TestXMLThroughICU(t *testing.T) {
	const document = "<shop><item price='2'>caf\xe9 \x80</item><item price='3.5'/></shop>"
	doc := xml.XmlReadMemory(document, int32(len(document)), "shop.xml", "ibm-5348_P100-1997", xml.XML_PARSE_NONET)
	defer xml.XmlFreeDoc(doc)
	first := xml.XmlDocGetRootElement(doc).Children
	content := xml.XmlNodeGetContent(first)
	defer xml.XmlFree().Go()(unsafe.Pointer(content))
	if got := bindrt.GoString(content); got != "café €" || first.Type != xml.XML_ELEMENT_NODE {
		t.Errorf("got %q", got)
	}
	context := xml.XmlXPathNewContext(doc)
	defer xml.XmlXPathFreeContext(context)
	sum := xml.XmlXPathEval(bindrt.CString("sum(//@price)"), context)
	defer xml.XmlXPathFreeObject(sum)
	if sum.Floatval != 5.5 {
		t.Errorf("the sum is %v", sum.Floatval)
	}
}

func TestGSL(t *testing.T) {
	near := func(what string, got, want float64) {
		if math.Abs(got-want) > 1e-12 {
			t.Errorf("%s is %v, expected %v", what, got, want)
		}
	}
	near("J0", gsl.Gsl_sf_bessel_J0(5), math.J0(5))
	near("j0", gsl.Gsl_sf_bessel_j0(5), math.Sin(5)/5)
	z := gsl.GslComplexExp(gsl.GslComplexRect(1, 2))
	near("the complex result", cmplx.Abs(complex(z.Dat[0], z.Dat[1])-cmplx.Exp(1+2i)), 0)

	integrand := func(x float64, _ unsafe.Pointer) float64 { return math.Log(x) / math.Sqrt(x) }
	f := gsl.GslFunction{Function: bindrt.NewFunc(integrand)}
	defer f.Function.Free()
	work := gsl.GslIntegrationWorkspaceAlloc(1000)
	defer gsl.GslIntegrationWorkspaceFree(work)
	var integral, bound float64
	gsl.GslIntegrationQags(&f, 0, 1, 0, 1e-9, 1000, work, &integral, &bound)
	near("the integral", integral, -4)

	a, b := []float64{2, 1, 1, 3}, []float64{3, 5}
	matrix, vector := gsl.GslMatrixViewArray(&a[0], 2, 2), gsl.GslVectorViewArray(&b[0], 2)
	gsl.GslLinalgCholeskyDecomp1(&matrix.Matrix)
	gsl.GslLinalgCholeskySvx(&matrix.Matrix, &vector.Vector)
	near("x", b[0], 0.8)
	near("y", b[1], 1.4)
}

func TestLibcrypto(t *testing.T) {
	data, key, nonce := bytes.Repeat([]byte("tenon"), 999), make([]byte, 32), make([]byte, 12)
	if crypto.RANDBytes(&key[0], 32) != 1 || bytes.Equal(key, make([]byte, 32)) {
		t.Fatal("no random bytes")
	}
	block, _ := aes.NewCipher(key)
	gcm, _ := cipher.NewGCM(block)
	var threads sync.WaitGroup
	for range 4 {
		threads.Go(func() {
			var digest [64]byte
			crypto.EVPDigest(pointer(data), uint64(len(data)), &digest[0], nil, crypto.EVPSha512(), nil)
			c, sealed, n := crypto.EVPCIPHERCTXNew(), make([]byte, len(data)+16), int32(0)
			defer crypto.EVPCIPHERCTXFree(c)
			crypto.EVPEncryptInitEx(c, crypto.EVPAes256Gcm(), nil, &key[0], &nonce[0])
			crypto.EVPEncryptUpdate(c, &sealed[0], &n, &data[0], int32(len(data)))
			crypto.EVPEncryptFinalEx(c, &sealed[n], &n)
			crypto.EVPCIPHERCTXCtrl(c, crypto.EVP_CTRL_GCM_GET_TAG, 16, pointer(sealed[len(data):]))
			if digest != sha512.Sum512(data) || !bytes.Equal(sealed, gcm.Seal(nil, nonce, data, nil)) {
				t.Error("libcrypto and Go disagree")
			}
		})
	}
	threads.Wait()
	prime := crypto.BNNew()
	defer crypto.BNFree(prime)
	crypto.BNGeneratePrimeEx(prime, 256, 0, nil, nil, nil)
	n, _ := new(big.Int).SetString(bindrt.GoString(crypto.BNBn2dec(prime)), 10)
	if n.BitLen() != 256 || !n.ProbablyPrime(10) {
		t.Errorf("%v is no prime of 256 bits", n)
	}
}
