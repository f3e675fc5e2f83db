"""The Prefect server that PREFECT_API_URL names."""

import httpx
from prefect.client.orchestration import get_client
from prefect.settings import PREFECT_API_URL

from spanflow.api.flows import InputError, ServiceError


def check_server() -> None:
    """Say in one message why the server can't be used, before Prefect does so with a traceback.

    The causes are left out, since they quote the address with any password in it.
    """
    where = f"the Prefect server at {PREFECT_API_URL.value()}"
    wrong_address = "PREFECT_API_URL should be an address that ends in /api, such as http://127.0.0.1:4200/api"
    try:
        with get_client(sync_client=True) as client:
            client.read_work_pools(limit=1)
    except httpx.HTTPStatusError as error:
        if error.response.status_code in (401, 403):
            raise InputError(f"{where} denied access; check PREFECT_API_AUTH_STRING") from None
        if error.response.is_server_error:
            raise ServiceError(f"{where} is failing; check its log and its database") from None
        raise InputError(wrong_address) from None
    except (httpx.UnsupportedProtocol, httpx.InvalidURL):
        raise InputError(wrong_address) from None
    except httpx.TransportError:
        raise ServiceError(f"{where} does not answer; start it, or unset PREFECT_API_URL to run without it") from None
