"""The `spinefit` program. Each worker process imports this, so the commands load only when it runs."""


def main() -> None:
    from spinefit.cli import main as commands

    commands.main()


if __name__ == "__main__":
    main()
