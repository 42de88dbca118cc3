from dagkit.cli import main

raise SystemExit(main())
