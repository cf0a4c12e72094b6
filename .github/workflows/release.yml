# Builds the command and the wheels for each platform, and tries each one. A version tag also drafts a release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.100"

defaults:
  run:
    shell: bash

jobs:
  binaries:
    strategy:
      fail-fast: false
      matrix:
        runner: &runners [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      # The license notices cover the dependencies that have been fetched, and the wheels use them too.
      - run: cargo fetch --locked
      - run: cargo install --locked --path crates/imminent --root installed
      - name: Try the command, and pack it
        run: |
          version=$(installed/bin/imminent --version | cut -d ' ' -f 2)
          [[ $GITHUB_REF_TYPE != tag || $GITHUB_REF_NAME == "v$version" ]]
          installed/bin/imminent check examples/mm1.toml --until 1000
          installed/bin/imminent licenses > LICENSE-THIRD-PARTY
          name=imminent-$version-$(rustc --print host-tuple)
          mkdir "$name" dist
          cp -R installed/bin/* LICENSE-* ./*.md docs examples "$name"
          tar -czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-binary-${{ matrix.runner }}
          path: dist
      - uses: actions/upload-artifact@v7
        with:
          name: notices-${{ matrix.runner }}
          path: LICENSE-THIRD-PARTY

  wheels:
    needs: binaries
    strategy:
      fail-fast: false
      matrix:
        runner: *runners
        python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v8
        with:
          name: notices-${{ matrix.runner }}
      - uses: PyO3/maturin-action@v1
        with:
          # On Linux it builds in a container, where each interpreter has its versioned name.
          args: --release --out dist --interpreter python${{ runner.os == 'Linux' && matrix.python || '' }}
          manylinux: "2_28"
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
      - name: Try the wheel outside the checkout
        run: |
          python -m pip install dist/*.whl pytest
          cd "$RUNNER_TEMP"
          imminent new --python project
          cd project
          python -m pytest
          python model.py sweep --replications 2
      - uses: actions/upload-artifact@v7
        with:
          name: dist-wheel-${{ matrix.runner }}-${{ matrix.python }}
          path: dist

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
      - uses: actions/upload-artifact@v7
        with:
          name: dist-source
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: [binaries, wheels, source]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
