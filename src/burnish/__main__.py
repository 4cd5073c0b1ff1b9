"""`python -m burnish`."""

from burnish.cli.main import main

raise SystemExit(main())
