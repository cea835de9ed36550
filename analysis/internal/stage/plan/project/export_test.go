package project

import "testing"

var SheetRatio = sheetRatio

// UseSpread replaces the built-in spread until the test ends.
func UseSpread(t *testing.T, s Spread) {
	before := crossVendor
	crossVendor = func() Spread { return s }
	t.Cleanup(func() { crossVendor = before })
}
