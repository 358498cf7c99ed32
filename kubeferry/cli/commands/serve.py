import click

from kubeferry.cli.options import ALL_SETTINGS, current_settings, setting_options


@click.command("serve")
@setting_options(ALL_SETTINGS)
def command() -> None:
    """Serve the shared API, the web page and the agents' gateway. Any number may run.

    The hub authenticates each caller and authorises each request.
    """
    from kubeferry.server.process import serve

    serve(current_settings())
