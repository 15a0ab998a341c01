name: onnxport gate
description: Fail the build when a model no longer exports to an ONNX file that agrees with it.

inputs:
  config:
    description: The gate's config. By default onnxport.toml, else pyproject.toml.
    default: ""
  extras:
    description: The extras of onnxport to install, with commas between them.
    default: torch,tensorflow
  baseline:
    description: Also fail on a change from this baseline file.
    default: ""
  shard:
    description: Check part K of N, as K/N.
    default: 1/1
  jobs:
    description: The number of worker processes.
    default: ""
  reports:
    description: The folder for junit.xml, report.json and report.html.
    default: onnxport-reports

runs:
  using: composite
  steps:
    - name: Install onnxport
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
    - name: Run the gate
      shell: bash
      env:
        CONFIG: ${{ inputs.config }}
        BASELINE: ${{ inputs.baseline }}
        SHARD: ${{ inputs.shard }}
        JOBS: ${{ inputs.jobs }}
        REPORTS: ${{ inputs.reports }}
      run: |
        mkdir -p "$REPORTS"
        python -m onnxport gate --shard "$SHARD" ${BASELINE:+--baseline "$BASELINE"} ${JOBS:+--jobs "$JOBS"} \
          --junit "$REPORTS/junit.xml" --json "$REPORTS/report.json" --html "$REPORTS/report.html" \
          ${CONFIG:+-- "$CONFIG"}
