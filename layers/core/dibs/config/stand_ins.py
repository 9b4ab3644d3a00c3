"""Values of the right shape and size for variables that are not set, so the rest can be checked."""

from hashlib import sha256


def stand_in(key: str, variable: str, before: str, after: str) -> str:
    """For `variable` in the value of `key`, between the texts `before` and `after`."""
    noise = sha256(variable.encode()).hexdigest()  # It compresses as badly as a secret does.
    host = f"{noise[:8]}.invalid"
    match key:
        case "url" | "token_url" | "issuer" if not before:
            return "https" if after.startswith("://") else f"https://{host}/{noise[:32]}"
        case "url" | "token_url" if before.endswith(":"):
            return "443"
        case "jwks":
            return f'{{"keys": [{{"kid": "{noise}"}}]}}'
        case "port":
            return "993"
        case "topic_arn" if not before:
            return f"arn:aws:sns:region:000000000000{'' if after.startswith(':') else ':topic'}"
        case "topic_arn":
            return "000000000000"
        case "address" | "from" | "to" if "@" not in before + after:
            return f"unset@{host}"
    return noise[:44]
