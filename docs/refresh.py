"""`make docs`: rewrite the generated files, the output shown in the manual, and its pictures."""

from docs.examples import PAGES, ROOT, in_shell, with_fresh_output
from docs.generated import write_generated
from docs.python_examples import with_fresh_python_output

PICTURES = (
    "regdiag test wages.csv 'log(wage) ~ experience + education + gender' --focus experience "
    "--save-plot ../docs/effect.png",
    "regdiag fit smoking-bans.csv 'admissions ~ ban + unemployment' --did ban --unit town --time year "
    "--save-plot ../docs/event-study.png",
)

write_generated()
for page in PAGES:
    page.write_text(with_fresh_python_output(with_fresh_output(page.read_text("utf-8"))), "utf-8")
for picture in PICTURES:
    in_shell(picture, ROOT / "sample_data").check_returncode()
