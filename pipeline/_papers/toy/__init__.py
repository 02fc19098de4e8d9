"""The work behind `deepsplit toy`. Each `study` adds a section and returns its finding."""
