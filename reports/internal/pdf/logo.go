package pdf

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif"  // a format for logos
	_ "image/jpeg" // a format for logos
	"image/png"
	"os"

	"github.com/jung-kurt/gofpdf"
	"golang.org/x/image/draw"
)

const (
	logoName       = "logo"
	mostLogoPixels = 64 << 20
	logoSide       = 800 // pixels kept, which is plenty at the size that it prints
)

// registerLogo adds the picture to the document. It is encoded anew, since
// gofpdf reads only some kinds of PNG.
func registerLogo(pdf *gofpdf.Fpdf, path string) (*gofpdf.ImageInfoType, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the logo %s: %w; check the path", path, errors.Unwrap(err))
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err == nil && (size.Width*size.Height > mostLogoPixels || size.Width*size.Height == 0) {
		err = fmt.Errorf("it has %d x %d pixels", size.Width, size.Height)
	}
	var picture image.Image
	if err == nil {
		picture, _, err = image.Decode(bytes.NewReader(data))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the logo %s: %w; give a PNG, JPEG or GIF picture of ordinary size", path, err)
	}
	scale := min(1, logoSide/float64(max(size.Width, size.Height)))
	plain := image.NewNRGBA(image.Rect(0, 0, max(1, int(float64(size.Width)*scale)), max(1, int(float64(size.Height)*scale))))
	draw.CatmullRom.Scale(plain, plain.Bounds(), picture, picture.Bounds(), draw.Src, nil)
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, plain); err != nil {
		return nil, err
	}
	info := pdf.RegisterImageOptionsReader(logoName, gofpdf.ImageOptions{ImageType: "png"}, &encoded)
	return info, pdf.Error()
}

// drawLogo puts the logo in the column's top right corner, and returns the room that it takes.
func (d *document) drawLogo(c *column) (width, height float64) {
	if d.logo == nil {
		return 0, 0
	}
	scale := min(110/d.logo.Width(), 38/d.logo.Height())
	width, height = d.logo.Width()*scale, d.logo.Height()*scale
	d.pdf.ImageOptions(logoName, c.x+c.w-width, c.y, width, height, false, gofpdf.ImageOptions{}, 0, "")
	return width + 14, height
}
