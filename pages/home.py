"""A run's story in five steps. The first is sent before the libraries that the others need are imported."""

from depthcal.dashboard import opening, warming

first_place = opening.draw()
warming.import_what_pages_need()

from depthcal.dashboard import telling  # noqa: E402

telling.tell(first_place)
