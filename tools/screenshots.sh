#!/usr/bin/env bash
# Makes the README's pictures from the demo job. Run it through `make screenshots`.
set -euo pipefail
browser="$(command -v chromium || command -v chromium-browser || command -v google-chrome)" ||
	{ echo "Chromium is missing: install it, then run this again" >&2; exit 1; }
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

bin/rankbook report --demo -o "$work" --format html,pdf --price 2.50 --currency '$' >/dev/null
mkdir -p docs/images
pdftoppm -png -r 90 -singlefile "$work/report.pdf" docs/images/report-pdf

flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
	--disable-component-update --disable-sync --hide-scrollbars --user-data-dir="$work/profile")
[ "$(id -u)" -ne 0 ] || flags+=(--no-sandbox) # Chromium does not start as root without it
"$browser" "${flags[@]}" --window-size=1280,1050 --virtual-time-budget=5000 \
	--screenshot=docs/images/report-html.png "file://$work/report.html" 2>/dev/null
