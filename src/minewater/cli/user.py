"""The accounts of those who use the page."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from minewater.cli.common import json_option, print_json, site_argument
from minewater.cli.terminal import say
from minewater.core.errors import UserError, quote
from minewater.core.names import folded

if TYPE_CHECKING:
    from minewater.daemon.store.accounts import Account, Role
    from minewater.site.file import Site

ROLE = click.Choice(["viewer", "operator"])
name_argument = click.argument("name")


@click.group("user")
def command() -> None:
    """Add, change and remove accounts. A running daemon follows at once."""


@command.command()
@site_argument
@name_argument
@click.option("--role", type=ROLE, default="viewer", show_default=True)
@click.option("--no-password", is_flag=True, help="For someone whom a proxy signs on.")
def add(site_path: Path, name: str, role: "Role", no_password: bool) -> None:
    """Add an account. Its password is asked for, or read from a pipe."""
    from minewater.core.quantities import check_name
    from minewater.daemon.store.accounts import Account, changing_accounts

    site = _site(site_path)
    try:
        name = check_name(name.strip())
    except ValueError as error:
        raise UserError(str(error)) from None
    if ":" in name:  # HTTP's Basic scheme ends a name there
        raise UserError(f"{quote(name)} is not a usable name: leave out the colon")
    account = Account(name, role, "" if no_password else _new_hash())
    with changing_accounts(site.about.state_dir) as accounts:
        if known := accounts.get(folded(name)):
            raise UserError(f"{known.name} already has an account: use `user password` or `role`")
        accounts[folded(name)] = account
    say(f"Added the {role} {name}.")
    if not site.http.has_secret("view_token"):
        say(
            "The page now asks for an operator's account before a command. Programs on this "
            "machine can still give commands in any name, until you set tokens under [http]."
        )


@command.command()
@site_argument
@name_argument
def password(site_path: Path, name: str) -> None:
    """Change a password, which signs that person out everywhere."""
    from minewater.daemon.store.accounts import changing_accounts, read_accounts

    folder = _site(site_path).about.state_dir
    _find(name, read_accounts(folder))
    password_hash = _new_hash()
    with changing_accounts(folder) as accounts:
        key = _find(name, accounts)
        accounts[key] = replace(accounts[key], password_hash=password_hash)
    say(f"{accounts[key].name} has a new password, and is signed out everywhere.")


@command.command("role")
@site_argument
@name_argument
@click.argument("role", type=ROLE)
def change_role(site_path: Path, name: str, role: "Role") -> None:
    """Change a role. A viewer sees everything, and an operator may also give commands."""
    from minewater.daemon.store.accounts import changing_accounts

    with changing_accounts(_site(site_path).about.state_dir) as accounts:
        key = _find(name, accounts)
        accounts[key] = replace(accounts[key], role=role)
    say(f"{accounts[key].name} now has the role {role}.")


@command.command()
@site_argument
@name_argument
def remove(site_path: Path, name: str) -> None:
    """Remove an account, which signs that person out everywhere."""
    from minewater.daemon.store.accounts import changing_accounts

    with changing_accounts(_site(site_path).about.state_dir) as accounts:
        gone = accounts.pop(_find(name, accounts))
    say(f"Removed {gone.name}.")


@command.command("list")
@site_argument
@json_option
def list_accounts(site_path: Path, as_json: bool) -> None:
    """List the accounts."""
    from minewater.daemon.store.accounts import read_accounts

    accounts = read_accounts(_site(site_path).about.state_dir).values()
    if as_json:
        return print_json(
            {"name": own.name, "role": own.role, "has_password": bool(own.password_hash)}
            for own in accounts
        )
    for own in accounts:
        say(f"{own.role:8}  {own.name}" + "  (no password)" * (not own.password_hash))
    if not accounts:
        say("There are no accounts.")


def _site(path: Path) -> "Site":
    from minewater.site.last_good import running_site

    return running_site(path)


def _find(name: str, accounts: "dict[str, Account]") -> str:
    if folded(name) not in accounts:
        raise UserError(f"there is no account {quote(name)}: see `minewater user list`")
    return folded(name)


def _new_hash() -> str:
    """A password is never an argument, which other users and the shell's history would see."""
    from minewater.daemon.store.accounts import hash_password

    if sys.stdin.isatty():
        return hash_password(click.prompt("Password", hide_input=True, confirmation_prompt=True))
    try:
        return hash_password(sys.stdin.buffer.readline(4096).decode("utf-8-sig").rstrip("\r\n"))
    except UnicodeDecodeError:
        raise UserError("the piped password is not UTF-8 text") from None
