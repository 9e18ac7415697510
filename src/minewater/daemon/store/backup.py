"""A backup is a zip of a site folder that stands alone: site file, models and state."""

import os
import re
import shutil
import socket
import sqlite3
import time
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import msgspec

from minewater.core.errors import Damaged, UserError, quote
from minewater.core.times import format_time
from minewater.daemon.store import parquet
from minewater.daemon.store.accounts import ACCOUNTS
from minewater.daemon.store.damage import examine
from minewater.daemon.store.schema import DATABASE, connect, damage_reported, opened
from minewater.models.catalog import Catalog
from minewater.site.drills import DRILL_FILE
from minewater.site.file import Site, load_site, site_file
from minewater.site.settings import variable_in_words

FORMAT = 1
COPY_TRIES = 50
MANIFEST, SITE_FILE = "backup.json", "site.toml"
# Only these are taken, since anything might lie beside them.
MODEL_FILES = ("model.json", "arrays-*.npz", "report.html")
FOLDER_KEYS = ("state_dir", "source_model", "flow_model")
_FOLDER_SETTING = re.compile(
    rf"""(\b(?:{"|".join(FOLDER_KEYS)})["']?[ \t]*=[ \t]*)("(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
)
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class Manifest(msgspec.Struct):
    format: int
    release: str
    site: str
    time: str
    notes: list[str]  # for whoever restores it


def back_up(site_path: Path, archive: Path) -> tuple[Path, list[str]]:
    """Return where the backup is, and notes for its owner. It appears whole or not at all."""
    site_path = site_file(site_path)
    site, now = load_site(site_path), int(time.time())
    if archive.is_dir():
        archive /= time.strftime("minewater-%Y%m%dT%H%M%SZ.zip", time.gmtime(now))
    if os.path.lexists(archive):
        raise UserError(f"{archive} already exists: choose another name")
    if not archive.parent.is_dir():
        raise UserError(f"there is no folder {archive.parent}: make it first")
    if not (site.about.state_dir / DATABASE).exists():
        raise UserError(
            f"there is no state in {site.about.state_dir}: `minewater run` has not run there"
        )

    with TemporaryDirectory(prefix=".backup-", dir=archive.parent) as scratch:
        folder, draft = Path(scratch, "site"), Path(scratch, "draft.zip")
        try:
            notes = _gather(site, site_path, folder) + list(_cautions(site))
            _check(folder)
            when = format_time(now, site.zone)
            manifest = Manifest(FORMAT, version("minewater"), site.about.name, when, notes)
            (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))
            _pack(folder, draft)
        except (UserError, OSError) as error:
            why = str(error).replace(f"{folder}{os.sep}", "")
            raise UserError(f"no backup was made in {archive.parent}: {why}") from None
        draft.replace(archive)
    return archive, notes


def restore(archive: Path, folder: Path, drill: bool) -> Manifest:
    """Nothing is ever overwritten, so neither a running site nor newer state can come to harm."""
    if folder.exists() and any(folder.iterdir()):
        raise UserError(
            f"{folder} is not empty: name a new folder, or stop its daemon and move it aside"
        )
    is_new = not folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        # Staged inside the folder, which may be a mount point and so cannot itself be replaced.
        with TemporaryDirectory(prefix=".restore-", dir=folder) as scratch:
            manifest = _unpack(archive, Path(scratch))
            _check(Path(scratch))
            if drill:  # with its own port, so that its commands cannot reach the live daemon
                with socket.create_server(("127.0.0.1", 0)) as free:
                    Path(scratch, DRILL_FILE).write_text(f"{free.getsockname()[1]}\n", "utf-8")
            # The site file comes last, so that no daemon can start on half a site.
            for entry in sorted(Path(scratch).iterdir(), key=lambda path: path.name == SITE_FILE):
                entry.rename(folder / entry.name)
    except (UserError, OSError, *_BAD_ZIP) as error:
        if is_new:
            shutil.rmtree(folder)
        why = re.sub(r"\S*\.restore-\w+[/\\]", "", str(error))
        why = f"it is damaged, or no backup ({why})" if isinstance(error, _BAD_ZIP) else why
        raise UserError(f"{archive} was not restored: {why}") from None
    return manifest


def _gather(site: Site, site_path: Path, folder: Path) -> list[str]:
    """Copy the site into the folder. Return a note for each path that had to change."""
    text, moved = _with_folders_inside(site_path.read_bytes().decode("utf-8-sig"))
    folder.mkdir()
    (folder / SITE_FILE).write_bytes(text.encode())
    copy = _load_alone(folder)
    for model, twin in dict(zip(_models(site), _models(copy), strict=True)).items():
        twin.mkdir(parents=True, exist_ok=True)
        for path in (path for pattern in MODEL_FILES for path in model.glob(pattern)):
            shutil.copyfile(path, twin / path.name)
    copy.about.state_dir.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # sessions are left out, or a restore would revive them
        shutil.copyfile(site.about.state_dir / ACCOUNTS, copy.about.state_dir / ACCOUNTS)
    notes = _copy_state(site.about.state_dir, copy.about.state_dir)
    return notes + [
        f"The backup's site file has {new} in place of {old}." for old, new in moved.items()
    ]


def _copy_state(folder: Path, twin: Path) -> list[str]:
    """The database as of one moment, and the files that it then listed. Return notes of damage.

    If compaction takes one away first, try a later moment: only the newest files are left to copy.
    """
    gone: set[str] = set()
    notes = []
    for _ in range(COPY_TRIES):
        (twin / DATABASE).unlink(missing_ok=True)
        with damage_reported(folder), closing(connect(folder, "ro")) as db:
            try:
                db.execute("VACUUM INTO ?", (str((twin / DATABASE).resolve()),))
            except sqlite3.OperationalError as error:  # no reason to have the state moved aside
                raise UserError(f"cannot copy the state ({error}): is there room for it?") from None
        with opened(twin) as db:
            names = [name for (name,) in db.execute("SELECT name FROM parts ORDER BY cells")]
        missing = {name for name in names if not _copy_part(folder, twin, name)}
        if missing <= gone:  # those are lost, not replaced
            break
        gone = missing
    else:
        raise UserError("the record is changing too fast: try again when the load has ended")
    listed = {twin / parquet.RECORD / name for name in names}
    for path in set((twin / parquet.RECORD).glob("*/*")) - listed:
        path.unlink()
    for name in names:
        try:
            parquet.read(twin, name)
        except (Damaged, FileNotFoundError) as error:
            notes.append(f"Part of the record is damaged, in the backup too: {error}.")
    return notes


def _copy_part(folder: Path, twin: Path, name: str) -> bool:
    if not (copy := twin / parquet.RECORD / name).exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError), parquet.opened(folder, name) as file:
            copy.write_bytes(file.read())
    return copy.exists()


def _with_folders_inside(text: str) -> tuple[str, dict[str, str]]:
    """Or a restored site would run on the old one's state, or on none. Comments are kept."""
    document = tomllib.loads(text)
    tables = document["site"], *document["stations"].values()
    named = {table[key]: key for table in tables for key in FOLDER_KEYS if key in table}
    outside = [path for path in named if not _stays_inside(path)]
    moved = {
        path: "state" if named[path] == "state_dir" else f"models/outside-{number}"
        for number, path in enumerate(outside, 1)
    }

    def move(setting: re.Match[str]) -> str:
        try:
            return f'{setting[1]}"{moved[tomllib.loads(f"path = {setting[2]}")["path"]]}"'
        except (KeyError, tomllib.TOMLDecodeError):
            return setting[0]

    return _FOLDER_SETTING.sub(move, text), moved


def _stays_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # it knows both kinds of slash, and drives
    return not path.anchor and ".." not in path.parts


def _models(site: Site) -> list[Path]:
    stations = site.stations.values()
    return [path for s in stations for path in (s.source_model, s.flow_model) if path]


def _cautions(site: Site) -> Iterator[str]:
    for key, value in _settings(site, ""):
        if key.endswith("_env") and value:
            yield f"Not in the backup: {variable_in_words(str(value))} ({key})."
        elif isinstance(value, Path) and not key.endswith(FOLDER_KEYS):
            yield f"Not in the backup: {value} ({key})."
        elif key.endswith((".url", ".proxy")) and re.search(r"@|//[^/]*/.|\?", str(value)):
            name = key.rpartition(".")[2]
            yield f"In the backup: {key}. If it holds a key, use {name}_env or {name}_file instead."
    if site.kafka:
        yield "Not in the backup: Kafka's topics, and any readings that still wait in them."


def _settings(value: object, key: str) -> Iterator[tuple[str, object]]:
    """Every setting, under the name that messages about the site file give it."""
    if isinstance(value, msgspec.Struct):
        value = {f.encode_name: getattr(value, f.name) for f in msgspec.structs.fields(value)}
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _settings(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for number, inner in enumerate(value, 1):
            yield from _settings(inner, f"{key} #{number}")
    else:
        yield key, value


def _load_alone(folder: Path) -> Site:
    site = load_site(folder / SITE_FILE)
    for path in (site.about.state_dir, *_models(site)):
        if not path.resolve().is_relative_to(folder.resolve()):
            raise UserError(f"the site file names {path}, which is outside its folder")
    return site


def _check(folder: Path) -> None:
    """Prove that a daemon could start from the folder, given its secrets."""
    site = _load_alone(folder)
    Catalog.load(site)
    with damage_reported(site.about.state_dir), closing(connect(site.about.state_dir, "ro")):
        if why := examine(site.about.state_dir):
            raise UserError(f"its state is damaged ({why})")
    site.about.state_dir.chmod(0o700)


def _pack(folder: Path, archive: Path) -> None:
    archive.touch(0o600)
    with archive.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                way = zipfile.ZIP_STORED if path.suffix == ".parquet" else None
                packed.write(path, path.relative_to(folder), way)
        file.flush()
        os.fsync(file.fileno())


def _unpack(archive: Path, folder: Path) -> Manifest:
    """Each file's checksum is checked as it is read. All become plain files, never links."""
    with zipfile.ZipFile(archive) as packed:
        if MANIFEST not in packed.namelist():
            raise UserError("`minewater backup` did not make it")
        if sum(member.file_size for member in packed.filelist) > shutil.disk_usage(folder).free:
            raise UserError("the disk has no room for it")
        text = packed.read(MANIFEST)
        match msgspec.json.decode(text):
            case {"format": int(found)} if found > FORMAT:
                raise UserError(f"it has format {found}, and this release reads {FORMAT}: upgrade")
        for member in packed.filelist:
            if not _stays_inside(member.filename):
                raise UserError(f"it holds {quote(member.filename)}, which is outside its folder")
            if member.filename != MANIFEST and not member.is_dir():
                (path := folder / member.filename).parent.mkdir(parents=True, exist_ok=True)
                with packed.open(member) as content, path.open("xb") as file:
                    shutil.copyfileobj(content, file)
                    file.flush()
                    os.fsync(file.fileno())
        return msgspec.json.decode(text, type=Manifest)
