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
    uuid = "-".join(some(length, HEX) for length in (8, 4, 4, 4, 12))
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
        "chosen": f"password: {chance.choice(['Summer', 'Admin'])}_{chance.randrange(1990, 2030)}",
        "qualified": f"API_KEY_PROD={some(32)}",
        "qualified in camel case": f'apiKeyStaging: "{some(32)}"',
        "typed": f'api_key: str = "{some(32)}"',
        "typed in rust": f'const TOKEN: &str = "{some(32)}";',
        "aws configure": f"aws configure set aws_secret_access_key {some(40, ALNUM + '/+')}",
        "abbreviated": f"DB_PW={some(16)}",
        "xml": f"<server><password>{some(16)}</password></server>",
        "xml attribute": f'<add key="ApiKey" value="{some(24)}"/>',
        "dockerfile": f"ENV DB_PASSWORD {some(16)}",
        "kubernetes": f"env:\n  - name: DB_PASSWORD\n    value: {some(16)}\n",
        "docker login": f"docker login -u ci -p {some(16)} registry.local",
        "redis-cli": f"redis-cli -a {some(16)} ping",
        "go dsn": f"root:{some(16)}@tcp(db:3306)/shop",
        "telegram": f"https://api.telegram.org/bot{some(10, string.digits)}:{some(35, URL_SAFE)}/x",
        "feishu": f"https://open.feishu.cn/open-apis/bot/v2/hook/{uuid}",
        "alibaba": f"用LTAI{some(20)}登录",
        "tencent": f"It worked with AKID{some(32)}",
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


def generated_passwords(seed, count):
    """Unquoted, of 20 characters, from three alphabets that password managers use."""
    chance = random.Random(seed)
    symbols = ("!@#$%^&*", "!@#$%^&*()[]{}<>-_=+", string.punctuation)
    drawn = (chance.choices(ALNUM + symbols[n % 3], k=20) for n in range(count))
    return [f"DB_PASSWORD={''.join(each)}" for each in drawn]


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
    "cache_key=9fceb02d0ae598e95dc970b74767f193",
    "Idempotency-Key: 123e4567-e89b-42d3-a456-426614174000",
    "API_KEY_ID=9fceb02d0ae598e95dc970b74767f193",
    "const token = process.env.GH_TOKEN!;",
    "password=req.body?.password",
    "token=$this->token;",
    "secret = self::$clientSecret;",
    "Basic HTTP/1.1 auth fails",
    "auth: oauth2client",
    "password: pbkdf2_sha256",
    "secret: projects/123456789012/secrets/db/versions/1",
    "/cb?token=expired&id=9fceb02d0ae598e95dc9",
    'api_key: str = "your-api-key"',
    "<password>${env.DB_PASSWORD}</password>",
    "ENV DB_PASSWORD_FILE /run/secrets/db2024",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: {name: db-2024}",
    'docker login -u ci -p "$REGISTRY_PASSWORD"; docker run -p 8080:8080/tcp shop',
    "mysql://<user>:<password>@<host>:<port>/<name>",
    'IS_HEX_KEY = re.compile(r"^[0-9a-f]{64}$")',
    "root:${DB_PASSWORD}@tcp(db:3306)/shop",
    "https://api.telegram.org/bot<token>/getMe",
    "https://open.feishu.cn/open-apis/bot/v2/hook/xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx",
]
