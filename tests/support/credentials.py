"""Innocent texts, and made-up credentials, built at run time so that no file holds one."""

import base64
import json
import random
import string

ALNUM = string.ascii_letters + string.digits
HEX = string.digits + "abcdef"
URL_SAFE = ALNUM + "-_"


def with_credentials(seed):
    """By name: first those known by their place, then bare tokens that only their shape betrays."""
    chance = random.Random(seed)

    def some(length, alphabet=ALNUM):
        return "".join(chance.choices(alphabet, k=length))

    def part(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    jwt = f"{part({'alg': 'HS256'})}.{part({'sub': some(8)})}.{some(43)}"
    django = string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)"
    placed = {
        "jwt": f"curl -H 'Authorization: Bearer {jwt}' localhost",
        "bearer": f"Authorization: Bearer {some(40)}",
        "basic": f"Authorization: Basic {base64.b64encode(f'me:{some(12)}'.encode()).decode()}",
        "query": f"GET /maps/api?key=AIza{some(35, URL_SAFE)}&q=1",
        "second in a query": f"/cb?token=expired&api_key={some(32, HEX)}",
        "django": f"SECRET_KEY = '{some(50, django)}'",
        "shell": f"export DB_PASS={some(16)}",
        "redis": f"redis://:{some(20)}@cache:6379/0",
        "mongo": f"mongodb+srv://app:{some(14)}@cluster0/shop",
        "json": json.dumps({"client_secret": some(32, URL_SAFE)}),
        "yaml": f"db:\n  password: {some(20)}\n",
        "aws secret": f"aws_secret_access_key = {some(40, ALNUM + '/+')}",
        "azure": f"AccountName=shop;AccountKey={some(86, ALNUM + '/+')}==;",
        "flag": f"vault login --token {some(24)}",
        "mysql": f"mysql -u root -p{some(16)} shop",
        "curl": f"curl -u admin:{some(18)} localhost",
        "chinese": f"数据库密码是{some(16)}，不要外传",
        "deepseek": f"用sk-{some(32, HEX)}调用",
        "anthropic": f"sk-ant-api03-{some(93, URL_SAFE)}AA",
    }
    shaped = {
        "google": f"AIza{some(35, URL_SAFE)}",
        "gitlab": f"glpat-{some(20)}",
        "stripe": f"sk_live_{some(24)}",
        "hugging face": f"hf_{some(34, string.ascii_letters)}",
        "sendgrid": f"SG.{some(22)}.{some(43)}",
        "npm": f"npm_{some(36)}",
        "pypi": f"pypi-AgEIcHlwaS5vcmc{some(70)}",
        "digitalocean": f"dop_v1_{some(64, HEX)}",
        "shopify": f"shpat_{some(32, HEX)}",
        "databricks": f"dapi{some(32, HEX)}",
        "groq": f"gsk_{some(52)}",
        "linear": f"lin_api_{some(40)}",
    }
    return placed | {name: f"It worked with {token} 以后就好了" for name, token in shaped.items()}


INNOCENT = [
    "token=os.environ['S3_TOKEN']",
    "password=base64.b64decode(raw)",
    "secret: shop-tls-v2",
    "token: expired",
    "token: 128000000",
    "password=$DB_PASSWORD_2",
    "the task-runner-configuration-file",
    "pip install sk-learn-compatible-estimators",
    "api_key = settings.OPENAI_API_KEY",
    "const token = process.env.GITHUB_TOKEN_2;",
    "password: ${{ secrets.DB_PASSWORD }}",
    "Authorization: Bearer <token>",
    'curl -H "Authorization: Bearer $ACCESS_TOKEN" localhost',
    "Use Bearer authentication, not Basic authentication.",
    "postgresql://user:password@localhost/shop",
    "redis://:${REDIS_PASS}@cache:6379",
    "API_KEY=your-api-key-here",
    "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx",
    "private_key: /etc/ssl/private/shop2.key",
    "secret_key = get_random_secret_key()",
    "password: Optional[str] = None",
    "token = oauth2Client.getAccessToken()",
    "auth: OAuth2PasswordBearer",
    "cache_key: user-profile-v3",
    "pad_token='<|endoftext|>'",
    "signature: hmac-sha256",
    "The token is invalid after 3600s. The password is URL-encoded.",
    "SyntaxError: Unexpected token: punc (})",
    "Fixed in commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "request 123e4567-e89b-42d3-a456-426614174000 timed out",
    "密码：从环境变量DB_PASSWORD读取",
    "secret: projects/123456/secrets/db-pass/versions/2",
    "gh auth login --with-token < token.txt; docker login --password-stdin",
    "auth = (self.user, self.password)",
    'cache_key = "dm_room_{}".format(user_id)',
    "ws_key = b64encode(os.urandom(16)).decode()",
    "auth: httpx2.Auth | None = None",
    "token: https://github.com/settings/tokens?type=beta",
    "PWD=/home/dev/shop2",
]
