"""Builds and runs a README's CUDA programs in the current directory: readme_cuda.py README"""

import subprocess
import sys
from pathlib import Path

from snippets import save_programs, snippet_with

if __name__ == "__main__":
    readme = Path(sys.argv[1])
    save_programs(readme, "cuda")
    script = snippet_with(readme, "sh", "nvcc") + "wait $!"
    output = subprocess.check_output(["timeout", "200", "sh", "-ec", script], text=True)
    assert output.split() == [str(n) for n in range(100)], output
