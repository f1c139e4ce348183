"""licences.py KIT BUNDLED OUTPUT: copies the licences of all that the tarball has from others, and
writes an index of them. It fails if a library in the folder BUNDLED has no known package or licence.
"""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# Headers whose code ends up inside superdbi's own files.
COMPILED_IN = ["xxhash.h", "utarray.h", "Zycore"]


@dataclass
class Package:
    name: str
    origin: str
    file_names: set[str]
    licences: list[Path]


def conda_packages(environment: Path) -> list[Package]:
    packages = []
    for path in sorted(environment.glob("conda-meta/*.json")):
        record = json.loads(path.read_text())
        folder = Path(record["extracted_package_dir"]) / "info" / "licenses"
        licences = [file for file in sorted(folder.rglob("*")) if file.is_file()]
        # PCRE2's file there only points to one that it installs.
        licences += [environment / file for file in record["files"] if "/LICENCE" in file]
        # The LGPL's third version is a set of additions to the GPL.
        if record.get("license", "").startswith("LGPL-3"):
            licences.append(Path("/usr/share/common-licenses/GPL-3"))
        packages.append(
            Package(
                record["name"],
                f"conda-forge's {path.stem}, {record.get('license')}",
                {Path(file).name for file in record["files"]},
                licences,
            )
        )
    return packages


def debian_packages(kit: Path) -> list[Package]:
    packages = []
    for path in sorted(kit.glob("apt/*.deb")):
        name, version, _ = path.stem.split("_")
        listing = subprocess.check_output(["dpkg-deb", "--contents", path], text=True)
        names = {Path(line.split()[5]).name for line in listing.splitlines()}
        licences = [kit / "debian/usr/share/doc" / name / "copyright"]
        # The kit links this one from the package's archive. Its copyright file only names the LGPL.
        if name == "libiberty-dev":
            names.add("libiberty.so")
            licences.append(Path("/usr/share/common-licenses/LGPL-2.1"))
        packages.append(Package(name, f"Debian's {name} {version}", names, licences))
    [source] = kit.glob("apt/mimalloc_*.dsc")
    origin = f"built from Debian's source package {source.stem}"
    return packages + [Package("mimalloc", origin, {"libmimalloc.so"}, [kit / "mimalloc/LICENSE"])]


def main() -> None:
    kit, bundled, output = map(Path, sys.argv[1:])
    packages = debian_packages(kit) + conda_packages(kit / "conda")
    lines = []
    for name in sorted(path.name for path in bundled.iterdir()) + COMPILED_IN:
        owner = next((package for package in packages if name in package.file_names), None)
        if owner is None or not owner.licences:
            sys.exit(f"no licence is known for {name}")
        (output / owner.name).mkdir(parents=True, exist_ok=True)
        for licence in owner.licences:
            shutil.copyfile(licence, output / owner.name / licence.name)
        lines.append(f"{name:24}{owner.name + '/':28}{owner.origin}\n")
    (output / "INDEX").write_text("".join(lines))


if __name__ == "__main__":
    main()
