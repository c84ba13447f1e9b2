"""`make docs`: rewrite the generated files, the output shown in the manual, and its picture."""

from docs.examples import PAGES, ROOT, in_shell, with_fresh_output
from docs.generated import write_generated
from docs.python_examples import with_fresh_python_output

PICTURE = "regdiag test wages.csv 'wage ~ education + age + occupation' --save-plot ../docs/residuals.png"

write_generated()
for page in PAGES:
    page.write_text(with_fresh_python_output(with_fresh_output(page.read_text("utf-8"))), "utf-8")
in_shell(PICTURE, ROOT / "sample_data").check_returncode()
