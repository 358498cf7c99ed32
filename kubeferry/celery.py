"""Where `celery -A kubeferry` finds the app."""

from kubeferry.api.settings import Settings
from kubeferry.queue.broker import create_app

app = create_app(Settings.from_environment())
