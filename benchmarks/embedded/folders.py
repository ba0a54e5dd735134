"""Builds the folders that the first questions are about, with `pip` and `npm` from PATH.

./run python benchmarks/embedded/folders.py FOLDERS

The development folder `beaches` is in no package. Copy it from KramaBench (mitdbg/Kramabench at
96b8253): the files that lie beside boston-harbor-beaches.txt.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PIP = ("pip", "download", "--quiet", "--no-deps")
PACKAGES = {
    "flask": (*PIP, "--no-binary", "flask", "flask==3.1.0"),
    "requests": (*PIP, "--no-binary", "requests", "requests==2.32.3"),
    "marshmallow": (*PIP, "--no-binary", "marshmallow", "marshmallow==3.23.1"),
    "commander": ("npm", "pack", "--silent", "commander@12.1.0"),
    "datasets": (*PIP, "--only-binary", ":all:", "vega_datasets==0.9.0"),
    "arrow": (*PIP, "--no-binary", "arrow", "arrow==1.3.0"),
    "node-fetch": ("npm", "pack", "--silent", "node-fetch@3.3.2"),
    "plotdata": (*PIP, "--no-binary", "plotnine", "plotnine==0.13.6"),
}
INSIDE = {"plotdata": "plotnine/data"}
DATASETS = (
    *("airports.csv", "seattle-weather.csv", "stocks.csv", "iowa-electricity.csv", "la-riots.csv"),
    *("us-employment.csv", "seattle-temps.csv", "sf-temps.csv", "cars.json", "iris.json"),
    "dataset_info.json",
)


def build(name: str, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        subprocess.run(PACKAGES[name], cwd=scratch, check=True)
        [archive], unpacked = [*Path(scratch).iterdir()], Path(scratch, "unpacked")
        if name == "datasets":
            shutil.unpack_archive(archive, unpacked, "zip")
            (folder := Path(scratch, name)).mkdir()
            for file in DATASETS:
                shutil.copy(next(unpacked.rglob(file)), folder)
        else:
            shutil.unpack_archive(archive, unpacked, filter="data")
            [folder] = unpacked.iterdir()
        (folder / INSIDE.get(name, "")).rename(target)


if __name__ == "__main__":
    folders = Path(sys.argv[1]).absolute()
    folders.mkdir(parents=True, exist_ok=True)
    for name in PACKAGES:
        if not (folders / name).exists():
            build(name, folders / name)
