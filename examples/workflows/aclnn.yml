# Copy this to .github/workflows/, and set the repository variable CUBESIM_WHEEL to the URL or path of cubesim's wheel.
name: aclnn program on cubesim

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        soc: [910B3, 310P3]
    env:
      CUBESIM_SOC: ${{ matrix.soc }}
      CUBESIM_STRICT: "1"
      CUBESIM_WHEEL: ${{ vars.CUBESIM_WHEEL }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$CUBESIM_WHEEL"
      - name: Build and run, as on a machine with CANN
        run: |
          eval "$(cubesim env)"
          g++ main.cpp -o main -I"$ASCEND_HOME_PATH/include" -L"$ASCEND_HOME_PATH/lib64" -lascendcl -lnnopbase -lopapi
          ./main
