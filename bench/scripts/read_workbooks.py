"""What python-calamine alone needs to turn workbooks into Python rows."""

import sys

from python_calamine import CalamineWorkbook

for path in sys.argv[1:]:
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    print(len(sheet.to_python()))
