# Copy this to .github/workflows/, and set the repository variable CUBESIM_WHEEL to the URL or path of cubesim's wheel.
name: PyTorch tests on cubesim

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    env:
      CUBESIM_SOC: 910B3
      CUBESIM_WHEEL: ${{ vars.CUBESIM_WHEEL }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$CUBESIM_WHEEL" torch pytest
      - name: Run the tests that were written for torch_npu
        run: pytest -p cubesim.torch_npu tests/
