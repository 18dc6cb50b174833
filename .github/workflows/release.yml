name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: rustup toolchain install stable --profile minimal --target "$TARGET"
      - run: .release/build "$TARGET"
      - run: '"target/$TARGET/release/datagate" demo "$RUNNER_TEMP/demo"'
      - run: python -m pip install maturin
      - if: runner.os == 'macOS'
        run: maturin build --release --locked --target "$TARGET" --out dist
      - if: runner.os != 'macOS'
        env:
          RUSTFLAGS: -C target-feature=+crt-static
        # A static musl binary runs on glibc systems too, so its wheel carries both tags.
        run: maturin build --release --locked --target "$TARGET" --out dist --compatibility manylinux2014 musllinux_1_1
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: .release/server-json "$GITHUB_REPOSITORY"
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --notes-file CHANGELOG.md
