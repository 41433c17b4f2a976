"""Answer keys for other programs: a spreadsheet, Moodle and Canvas."""
