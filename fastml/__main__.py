from fastml.cli import main

raise SystemExit(main())
