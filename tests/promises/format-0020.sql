-- A store of format 0020, with rows in every lasting table. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE accounts (
	session TEXT NOT NULL, 
	team TEXT NOT NULL, 
	member TEXT NOT NULL, 
	in_budget BOOLEAN NOT NULL, 
	is_open BOOLEAN NOT NULL, 
	task TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	CONSTRAINT pk_accounts PRIMARY KEY (session)
);
INSERT INTO "accounts" VALUES('session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','team-23047ac8','captain',0,1,'',0);
INSERT INTO "accounts" VALUES('ed5fd0d9-decc-4fbc-85d6-87e936209185','team-23047ac8','a',1,1,'t2',1);
CREATE TABLE alerts (
	"key" TEXT NOT NULL, 
	due_at BIGINT NOT NULL, 
	sent BOOLEAN NOT NULL, 
	CONSTRAINT pk_alerts PRIMARY KEY ("key")
);
INSERT INTO "alerts" VALUES('team-finished team-1 (1, 1)',1798236812708,1);
CREATE TABLE approvals (
	id TEXT NOT NULL,
	session TEXT NOT NULL,
	tool TEXT NOT NULL,
	actions JSON NOT NULL,
	summary TEXT NOT NULL,
	fingerprint TEXT NOT NULL,
	lasting BOOLEAN NOT NULL,
	status TEXT NOT NULL,
	spent BOOLEAN NOT NULL,
	created_at BIGINT NOT NULL,
	awaited_until BIGINT NOT NULL,
	expires_at BIGINT,
	answered_in TEXT, waiter TEXT, notice TEXT, subject TEXT, translations JSON DEFAULT '{}' NOT NULL,
	CONSTRAINT pk_approvals PRIMARY KEY (id)
);
INSERT INTO "approvals" VALUES('a-7aa49ee736','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','model_call','["model"]','from now on call scripted/deepseek-pro instead of scripted/deepseek-flash (a higher tier)','31321c7028b18ddfec1dc9be0ff5e324e3ccdd5eb8e3a3c994e4f66ca5d02f6d',1,'allowed',0,1798236812960,1798236812960,NULL,'board',NULL,NULL,'73ad9673f45eef01a0cae54439a58b83a04facd41394a02301a2ec9d8432b69d','{"zh": "调用 scripted/deepseek-pro"}');
CREATE TABLE attempts (
	team TEXT NOT NULL, 
	task INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	member TEXT NOT NULL, 
	session TEXT, 
	is_offer BOOLEAN NOT NULL, 
	began_at BIGINT NOT NULL, 
	ended_at BIGINT, 
	outcome TEXT, 
	CONSTRAINT pk_attempts PRIMARY KEY (team, task, number), 
	CONSTRAINT fk_attempts_task FOREIGN KEY(team, task) REFERENCES tasks (team, number), 
	CONSTRAINT ck_attempts_outcome CHECK ((ended_at IS NULL) = (outcome IS NULL))
);
INSERT INTO "attempts" VALUES('team-23047ac8',1,1,'a','ed5fd0d9-decc-4fbc-85d6-87e936209185',0,1798236812639,1798236812639,'completed');
INSERT INTO "attempts" VALUES('team-23047ac8',2,1,'a','ed5fd0d9-decc-4fbc-85d6-87e936209185',0,1798236812639,NULL,NULL);
CREATE TABLE audit (
	id INTEGER NOT NULL,
	at BIGINT NOT NULL,
	actor TEXT NOT NULL,
	action TEXT NOT NULL,
	detail TEXT NOT NULL,
	CONSTRAINT pk_audit PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,1798236811561,'session-df10a16a-f2ea-4504-971a-e85bcf8abfc6','claimed','shop:文档 for session-df10a16a-f2ea-4504-971a-e85bcf8abfc6: Since the start');
INSERT INTO "audit" VALUES(2,1798236811867,'person','halted','domain shop:文档: Freeze');
INSERT INTO "audit" VALUES(3,1798236811997,'session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','claimed','shop:api for session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97');
INSERT INTO "audit" VALUES(4,1798236812830,'session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','added skill','style');
INSERT INTO "audit" VALUES(5,1798236812911,'session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','allowed by rule','plugin: run the plugin greeter from /srv/greeter inside dsh, with no sandbox (3 files, content f325a53cdb1c)');
INSERT INTO "audit" VALUES(6,1798236812925,'session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','loaded plugin','greeter from /srv/greeter');
INSERT INTO "audit" VALUES(7,1798236812960,'session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','asked','a-7aa49ee736 model_call: from now on call scripted/deepseek-pro instead of scripted/deepseek-flash (a higher tier)');
INSERT INTO "audit" VALUES(8,1798236812991,'person','allowed','a-7aa49ee736 in the board: from now on call scripted/deepseek-pro instead of scripted/deepseek-flash (a higher tier)');
CREATE TABLE branches (
	team TEXT NOT NULL, 
	name TEXT NOT NULL, 
	machine TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	base TEXT NOT NULL, 
	head TEXT NOT NULL, 
	setup TEXT, 
	landing_task INTEGER, 
	landing_attempt INTEGER, 
	landing_commit TEXT, 
	closed_at BIGINT, 
	kept JSON NOT NULL, 
	repository JSON NOT NULL, guard JSON DEFAULT '{}' NOT NULL, start_state TEXT DEFAULT 'over' NOT NULL, start JSON DEFAULT '{}' NOT NULL, upstream JSON DEFAULT '{}' NOT NULL, queue_window INTEGER, 
	CONSTRAINT pk_branches PRIMARY KEY (team), 
	CONSTRAINT fk_branches_team FOREIGN KEY(team) REFERENCES teams (id)
);
INSERT INTO "branches" VALUES('team-23047ac8','switchboard/t','laptop','/code/shop/.agents/worktrees/team-23047ac8','0000000000000000000000000000000000000001','2222222222222222222222222222222222222222',NULL,NULL,NULL,NULL,NULL,'[]','{"top":"/code/shop","gitDir":"/code/shop/.git","subfolder":".","name":"作者","email":"author@example.com","included":[]}','{"protect": ["migrations/"], "ownFiles": ["PLAN.md", "switchboard.toml"], "holdout": "/code/shop-holdout", "allowFailing": true}','over','{"found": {"obstacle": null, "failure": null, "passed": 12, "failing": 0, "mustBeMended": [], "flaky": ["tests/test_mail.py::test_retry"]}, "awaited_until": 0, "told_at": null}','{"ref": "refs/heads/main", "isDue": true, "openMerge": null, "merged": "0000000000000000000000000000000000000001"}',4);
CREATE TABLE budgets (
	team TEXT NOT NULL, 
	team_name TEXT NOT NULL, 
	"limit" BIGINT, 
	has_work BOOLEAN NOT NULL, 
	last_spent_at BIGINT NOT NULL, unit TEXT DEFAULT 'tokens' NOT NULL, 
	CONSTRAINT pk_budgets PRIMARY KEY (team), 
	CONSTRAINT ck_budgets_limit CHECK ("limit" > 0)
);
INSERT INTO "budgets" VALUES('team-23047ac8','Team',5000,1,1798236812708,'tokens');
INSERT INTO "budgets" VALUES('team-5c1e77a0','Coupons',NULL,0,0,'tokens');
CREATE TABLE caps (
	scope TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	unit TEXT NOT NULL, 
	"limit" BIGINT NOT NULL, 
	per TEXT, 
	since BIGINT NOT NULL, 
	until BIGINT, 
	tokens BIGINT NOT NULL, 
	nanos BIGINT NOT NULL, 
	bound JSON NOT NULL, 
	CONSTRAINT pk_caps PRIMARY KEY (scope, "key")
);
INSERT INTO "caps" VALUES('project','shop','shop','usd',2000000000,NULL,1798236812000,NULL,120,0,'[]');
CREATE TABLE changes (
	id INTEGER NOT NULL,
	origin TEXT NOT NULL,
	topics JSON NOT NULL,
	CONSTRAINT pk_changes PRIMARY KEY (id)
);
CREATE TABLE conversations (
	id TEXT NOT NULL, 
	peer TEXT NOT NULL, 
	CONSTRAINT pk_conversations PRIMARY KEY (id)
);
INSERT INTO "conversations" VALUES('01a2b71f-c2d7-7743-a351-35285e9cf29d','peer-codex-shop');
CREATE TABLE copies (
	team TEXT NOT NULL, 
	member TEXT NOT NULL, 
	ports INTEGER, 
	ready_at TEXT, 
	is_wanted BOOLEAN NOT NULL, 
	task INTEGER, 
	attempt INTEGER, 
	CONSTRAINT pk_copies PRIMARY KEY (team, member), 
	CONSTRAINT fk_copies_team FOREIGN KEY(team) REFERENCES teams (id), 
	CONSTRAINT fk_copies_attempt FOREIGN KEY(team, task, attempt) REFERENCES attempts (team, task, number)
);
INSERT INTO "copies" VALUES('team-23047ac8','a',NULL,NULL,0,2,1);
INSERT INTO "copies" VALUES('team-23047ac8','captain',NULL,NULL,0,NULL,NULL);
CREATE TABLE creations (
	fingerprint TEXT NOT NULL,
	session TEXT NOT NULL,
	message TEXT,
	at BIGINT NOT NULL,
	CONSTRAINT pk_creations PRIMARY KEY (fingerprint)
);
INSERT INTO "creations" VALUES('9d8e8bf2c79bd4a967880fb91ec6e017315e15636e4f74a003d9788763ac383b','session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97','m-4b66f870070dd2a4',1798236811997);
CREATE TABLE domains (
	"key" TEXT NOT NULL,
	project TEXT NOT NULL,
	name TEXT NOT NULL,
	owner TEXT,
	since BIGINT NOT NULL,
	changed_by TEXT,
	note TEXT,
	released_at BIGINT, paths JSON, inside JSON,
	CONSTRAINT pk_domains PRIMARY KEY ("key")
);
INSERT INTO "domains" VALUES('shop:文档','shop','文档','session-df10a16a-f2ea-4504-971a-e85bcf8abfc6',1798236811561,'session-df10a16a-f2ea-4504-971a-e85bcf8abfc6','Since the start',NULL,'["/docs/"]',NULL);
INSERT INTO "domains" VALUES('shop:api','shop','api','session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97',1798236811997,'session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',NULL,NULL,'["/docs/"]',NULL);
CREATE TABLE former_members (
	session TEXT NOT NULL, 
	team TEXT NOT NULL, 
	why TEXT NOT NULL, 
	CONSTRAINT pk_former_members PRIMARY KEY (session), 
	CONSTRAINT fk_former_members_team FOREIGN KEY(team) REFERENCES teams (id)
);
INSERT INTO "former_members" VALUES('session-fork','team-23047ac8','forked');
CREATE TABLE host_requests (
	id TEXT NOT NULL,
	process TEXT NOT NULL,
	same_home BOOLEAN NOT NULL,
	method TEXT NOT NULL,
	parameters JSON NOT NULL,
	deadline_at BIGINT NOT NULL,
	taken BOOLEAN NOT NULL,
	reply JSON,
	CONSTRAINT pk_host_requests PRIMARY KEY (id)
);
CREATE TABLE imports (
	"key" TEXT NOT NULL,
	CONSTRAINT pk_imports PRIMARY KEY ("key")
);
INSERT INTO "imports" VALUES('b3388d094c5da1f07c943dd2a77303e70c830715ae2c0034a11459711e9c95ed');
CREATE TABLE interruptions (
	session TEXT NOT NULL,
	at BIGINT NOT NULL, cut_off BOOLEAN DEFAULT 1 NOT NULL, goal BOOLEAN DEFAULT 0 NOT NULL, process TEXT, finishing TEXT, awaited BOOLEAN DEFAULT 0 NOT NULL, unpriced TEXT, caps JSON,
	CONSTRAINT pk_interruptions PRIMARY KEY (session)
);
INSERT INTO "interruptions" VALUES('session-df10a16a-f2ea-4504-971a-e85bcf8abfc6',1798236811889,1,0,NULL,NULL,0,NULL,NULL);
CREATE TABLE journals (
	process TEXT NOT NULL, 
	saved BIGINT NOT NULL, 
	CONSTRAINT pk_journals PRIMARY KEY (process)
);
CREATE TABLE lesson_counters (
	name TEXT NOT NULL,
	value INTEGER NOT NULL,
	CONSTRAINT pk_lesson_counters PRIMARY KEY (name)
);
INSERT INTO "lesson_counters" VALUES('slot',2);
INSERT INTO "lesson_counters" VALUES('fix',1);
INSERT INTO "lesson_counters" VALUES('gap',1);
CREATE TABLE lesson_hints (
	lesson TEXT NOT NULL, 
	session TEXT NOT NULL, 
	CONSTRAINT pk_lesson_hints PRIMARY KEY (lesson, session)
);
INSERT INTO "lesson_hints" VALUES('P-001','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3');
CREATE TABLE lesson_reports (
	id INTEGER NOT NULL,
	lesson TEXT NOT NULL,
	session TEXT NOT NULL,
	outcome TEXT NOT NULL,
	note TEXT,
	at BIGINT NOT NULL,
	CONSTRAINT pk_lesson_reports PRIMARY KEY (id)
);
INSERT INTO "lesson_reports" VALUES(1,'P-001','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','worked','Yes',1798236812786);
CREATE TABLE lesson_terms (
	term TEXT NOT NULL,
	block INTEGER NOT NULL,
	bits BLOB NOT NULL,
	CONSTRAINT pk_lesson_terms PRIMARY KEY (term, block)
)
 WITHOUT ROWID

;
INSERT INTO "lesson_terms" VALUES('#project',0,X'780163030000070007');
INSERT INTO "lesson_terms" VALUES('#project=shop',0,X'780163030000070007');
INSERT INTO "lesson_terms" VALUES('#scope=project',0,X'780163030000070007');
INSERT INTO "lesson_terms" VALUES('#score:1',0,X'780163010000050005');
INSERT INTO "lesson_terms" VALUES('#score:2',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('#score:4',0,X'780163010000050005');
INSERT INTO "lesson_terms" VALUES('#score:5',0,X'780163030000070007');
INSERT INTO "lesson_terms" VALUES('#score:6',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('#size:0',0,X'780163010000050005');
INSERT INTO "lesson_terms" VALUES('#size:1',0,X'780163030000070007');
INSERT INTO "lesson_terms" VALUES('#size:2',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('#status=active',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('#status=open',0,X'780163010000050005');
INSERT INTO "lesson_terms" VALUES('#type=fix',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('#type=gap',0,X'780163010000050005');
INSERT INTO "lesson_terms" VALUES('cach',0,X'780163010000050005');
INSERT INTO "lesson_terms" VALUES('load',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('no',0,X'780163010000050005');
INSERT INTO "lesson_terms" VALUES('retri',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('slow',0,X'780163010000050005');
INSERT INTO "lesson_terms" VALUES('wait',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('~接',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('~时',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('~超',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('~连',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('接超',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('超时',0,X'780163020000030003');
INSERT INTO "lesson_terms" VALUES('连接',0,X'780163020000030003');
CREATE TABLE lesson_versions (
	lesson TEXT NOT NULL,
	version INTEGER NOT NULL,
	entry JSON NOT NULL,
	CONSTRAINT pk_lesson_versions PRIMARY KEY (lesson, version)
);
INSERT INTO "lesson_versions" VALUES('P-001',1,'{"version":1,"confidence":"medium","scope":"project","source":"session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3","when":"Timeout","worked":"Retry","failed":"Wait","why":"Load","evidence":["session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3:0"],"proofs":[{"handle":"session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3:0","type":"tool/result","hash":"0000000000000000000000000000000000000000000000000000000000000000"}],"updatedAt":"2026-12-25T22:13:32.761Z"}');
CREATE TABLE lessons (
	slot INTEGER NOT NULL,
	id TEXT NOT NULL,
	type TEXT NOT NULL,
	status TEXT NOT NULL,
	confidence TEXT NOT NULL,
	scope TEXT NOT NULL,
	source TEXT NOT NULL,
	version INTEGER NOT NULL,
	worked INTEGER NOT NULL,
	failed INTEGER NOT NULL,
	seen INTEGER NOT NULL,
	score INTEGER NOT NULL,
	created_at BIGINT NOT NULL,
	updated_at BIGINT NOT NULL,
	outlet TEXT,
	texts JSON NOT NULL,
	evidence JSON NOT NULL, project TEXT, files JSON DEFAULT '[]' NOT NULL,
	CONSTRAINT pk_lessons PRIMARY KEY (slot),
	CONSTRAINT uq_lessons_id UNIQUE (id)
);
INSERT INTO "lessons" VALUES(1,'P-001','fix','active','medium','project','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',2,1,0,0,100,1798236812761,1798236812778,NULL,'{"when":"连接超时","worked":"Retry","failed":"Wait","why":"Load"}','[{"handle":"session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3:0","type":"tool/result","hash":"0000000000000000000000000000000000000000000000000000000000000000"}]','shop','[{"path":"配置.toml","machine":"elsewhere","root":"/code/shop","project":"shop","states":["00000000000000000000000000000000"]}]');
INSERT INTO "lessons" VALUES(2,'G-001','gap','open','medium','project','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',1,0,0,0,50,1798236812817,1798236812817,'backlog','{"what":"No cache","why":"Slow"}','[{"handle":"session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3:0","type":"tool/result","hash":"0000000000000000000000000000000000000000000000000000000000000000"}]','shop','[]');
CREATE TABLE mailboxes (
	recipient TEXT NOT NULL,
	unread INTEGER NOT NULL,
	CONSTRAINT pk_mailboxes PRIMARY KEY (recipient)
);
INSERT INTO "mailboxes" VALUES('session-df10a16a-f2ea-4504-971a-e85bcf8abfc6',1);
INSERT INTO "mailboxes" VALUES('session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97',1);
INSERT INTO "mailboxes" VALUES('ed5fd0d9-decc-4fbc-85d6-87e936209185',1);
INSERT INTO "mailboxes" VALUES('session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',1);
CREATE TABLE "members" (
	team TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	session TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	role TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	place INTEGER NOT NULL, 
	serving BOOLEAN NOT NULL, 
	reserved_by TEXT, 
	rights JSON, 
	turn TEXT, 
	turn_at BIGINT NOT NULL, 
	turn_host TEXT, 
	error TEXT, 
	last_words TEXT, 
	cycle TEXT, 
	summons TEXT, 
	told TEXT, 
	wait_host TEXT, 
	wait_until BIGINT NOT NULL, 
	wait_member TEXT, 
	wait_task INTEGER, 
	prompt TEXT NOT NULL, 
	parent TEXT, 
	history_of TEXT, 
	job TEXT, 
	failures INTEGER DEFAULT '0' NOT NULL, 
	retry_at BIGINT, last_words_at BIGINT, last_words_task INTEGER, task INTEGER, duty TEXT, question TEXT, reminders INTEGER DEFAULT '0' NOT NULL, waits_for_room BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_members PRIMARY KEY (team, "key"), 
	CONSTRAINT fk_members_team FOREIGN KEY(team) REFERENCES teams (id), 
	CONSTRAINT ck_members_kind CHECK (kind IN ('captain', 'spawned', 'enlisted')), 
	CONSTRAINT ck_members_captain CHECK ((kind = 'captain') = (key = 'captain'))
);
INSERT INTO "members" VALUES('team-23047ac8','captain','captain','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','captain','captain',1798236812155,0,1,NULL,NULL,'open',1798236813177,'p-e2259b032cdb280f',NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'',NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0);
INSERT INTO "members" VALUES('team-23047ac8','a','a','ed5fd0d9-decc-4fbc-85d6-87e936209185','spawned','role of a',1798236812155,1,1,NULL,'{"route":{"provider":"scripted","model":"deepseek-flash","reasoningEffort":null},"preset":"standard","sandbox":"workspace-write"}','open',1798236812556,'p-e2259b032cdb280f',NULL,NULL,NULL,'m-1a079bfec902919c',NULL,NULL,0,NULL,NULL,'Stand by','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0);
CREATE TABLE messages (
	seq INTEGER NOT NULL,
	id TEXT NOT NULL,
	sender TEXT NOT NULL,
	sender_name TEXT,
	recipient TEXT NOT NULL,
	domain TEXT,
	channel TEXT NOT NULL,
	tag TEXT,
	mode TEXT NOT NULL,
	wakes BOOLEAN NOT NULL,
	resumes BOOLEAN NOT NULL,
	passes_pause BOOLEAN NOT NULL,
	status TEXT NOT NULL,
	delay TEXT NOT NULL,
	batch TEXT,
	reason TEXT,
	created_at BIGINT NOT NULL,
	changed_at BIGINT NOT NULL,
	reply_hint TEXT,
	body TEXT NOT NULL, trail JSON, sender_project TEXT, answers TEXT, caps JSON, gives_work BOOLEAN DEFAULT 0 NOT NULL,
	CONSTRAINT pk_messages PRIMARY KEY (seq),
	CONSTRAINT uq_messages_id UNIQUE (id)
);
INSERT INTO "messages" VALUES(1,'m-daf92102a2f65614','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','Lead','session-df10a16a-f2ea-4504-971a-e85bcf8abfc6',NULL,'cross-session',NULL,'steer',1,1,0,'read','none',NULL,NULL,1798236811703,1798236811854,'If this needs an answer, use session_send to session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3.','Read','{"session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3":1,"session-df10a16a-f2ea-4504-971a-e85bcf8abfc6":0}',NULL,NULL,NULL,0);
INSERT INTO "messages" VALUES(2,'m-22374dad416e8b3f','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','Lead','session-df10a16a-f2ea-4504-971a-e85bcf8abfc6','shop:文档','domain',NULL,'followup',1,0,0,'pending','pause',NULL,NULL,1798236811947,1798236811947,'If this needs an answer, use send_to_domain with target session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3.','Held ✅',NULL,NULL,NULL,NULL,0);
INSERT INTO "messages" VALUES(3,'m-4b66f870070dd2a4','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','Lead','session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97',NULL,'domain',NULL,'followup',1,0,0,'delivered','none',NULL,NULL,1798236811997,1798236812106,'Report with send_to_domain, target session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3.','You were opened for the domain shop:api. Your first task:

Start','{"session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3":1,"session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97":0}',NULL,NULL,NULL,0);
INSERT INTO "messages" VALUES(4,'m-3c40dc34e38c8ba8','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','captain','ed5fd0d9-decc-4fbc-85d6-87e936209185',NULL,'team','team:team-23047ac8','steer',1,1,0,'read','none',NULL,NULL,1798236812412,1798236812629,NULL,'Task t1 is yours: Work

When it is done or has failed, call team_update_task.',NULL,NULL,NULL,NULL,0);
INSERT INTO "messages" VALUES(5,'m-1a079bfec902919c','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','captain','ed5fd0d9-decc-4fbc-85d6-87e936209185',NULL,'team','team:team-23047ac8','steer',1,1,0,'delivered','none',NULL,NULL,1798236812639,1798236812687,NULL,'Task t2 is yours: Work

Completing it runs these checks: [{"type":"file","target":"report.md"}]

Output of t1 "Work":
Done

When it is done or has failed, call team_update_task.',NULL,NULL,NULL,'["project:shop"]',1);
INSERT INTO "messages" VALUES(6,'m-069f3a718bbb8ef1','switchboard',NULL,'session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',NULL,'switchboard',NULL,'steer',1,1,0,'delivered','none',NULL,NULL,1798236812991,1798236813155,NULL,'The person allowed request a-7aa49ee736 (from now on call scripted/deepseek-pro instead of scripted/deepseek-flash (a higher tier)). Repeat the same model_call call.',NULL,NULL,NULL,NULL,0);
CREATE TABLE owed_wakes (
	id INTEGER NOT NULL,
	session TEXT,
	message INTEGER,
	attempts INTEGER NOT NULL,
	due_at BIGINT NOT NULL,
	CONSTRAINT pk_owed_wakes PRIMARY KEY (id),
	CONSTRAINT fk_owed_wakes_message FOREIGN KEY(message) REFERENCES messages (seq) ON DELETE CASCADE
);
INSERT INTO "owed_wakes" VALUES(1,NULL,2,0,1798236811947);
CREATE TABLE "pauses" (
	scope TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	halted_by TEXT, 
	paused_at BIGINT NOT NULL, 
	paused_by TEXT NOT NULL, 
	note TEXT, 
	halted_at BIGINT, 
	workspaces JSON, 
	CONSTRAINT pk_pauses PRIMARY KEY (scope, "key")
);
INSERT INTO "pauses" VALUES('domain','shop:文档','person',1798236811867,'person','Freeze',1798236811867,NULL);
CREATE TABLE peer_events (
	session TEXT NOT NULL,
	seq INTEGER NOT NULL,
	tool TEXT NOT NULL,
	outcome TEXT NOT NULL,
	at BIGINT NOT NULL,
	CONSTRAINT pk_peer_events PRIMARY KEY (session, seq)
);
INSERT INTO "peer_events" VALUES('peer-web',1,'session_list','ok',1798236813064);
CREATE TABLE plugins (
	machine TEXT NOT NULL,
	home TEXT NOT NULL,
	profile TEXT NOT NULL,
	name TEXT NOT NULL,
	dir TEXT NOT NULL,
	content TEXT,
	copy TEXT,
	problem TEXT,
	at BIGINT NOT NULL,
	CONSTRAINT pk_plugins PRIMARY KEY (machine, home, profile, name)
);
INSERT INTO "plugins" VALUES('here','/srv/dsh','web','greeter','/srv/greeter','f325a53cdb1c3d5f95937096238875fc1000c2d72049ca8b14fddd3ca2ef4876','c-f40d7519fbe9f30a',NULL,1798236812925);
CREATE TABLE processes (
	id TEXT NOT NULL,
	machine TEXT NOT NULL,
	home TEXT,
	profile TEXT,
	pid INTEGER NOT NULL,
	version TEXT,
	services JSON NOT NULL,
	heartbeat_at BIGINT NOT NULL, pid_space TEXT, born BIGINT, awake_since BIGINT, halts JSON, jobs JSON,
	CONSTRAINT pk_processes PRIMARY KEY (id)
);
CREATE TABLE questions (
	message INTEGER NOT NULL, 
	outcome TEXT, 
	reply TEXT, 
	awaited_until BIGINT, 
	CONSTRAINT pk_questions PRIMARY KEY (message), 
	FOREIGN KEY(message) REFERENCES messages (seq) ON DELETE CASCADE
);
INSERT INTO "questions" VALUES(1,'closing-words',NULL,NULL);
CREATE TABLE repositories (
	machine TEXT NOT NULL, 
	root TEXT NOT NULL, 
	project TEXT NOT NULL, 
	remotes JSON NOT NULL, 
	CONSTRAINT pk_repositories PRIMARY KEY (machine, root)
);
INSERT INTO "repositories" VALUES('laptop','/code/shop','shop','["example.com/shop"]');
CREATE TABLE run_tasks (
	team TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	plan_id TEXT NOT NULL, 
	role TEXT NOT NULL, 
	is_dropped BOOLEAN NOT NULL, 
	report TEXT, 
	assigned_role TEXT, chain INTEGER DEFAULT '1' NOT NULL, files JSON DEFAULT '[]' NOT NULL, step INTEGER DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_run_tasks PRIMARY KEY (team, number), 
	CONSTRAINT fk_run_tasks_number FOREIGN KEY(team, number) REFERENCES tasks (team, number)
);
INSERT INTO "run_tasks" VALUES('team-5c1e77a0',1,'task','1','developer',0,'nothing-to-change',NULL,2,'["shop.py"]',1);
CREATE TABLE runs (
	team TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	command TEXT NOT NULL, 
	rules JSON NOT NULL, 
	launched_at BIGINT NOT NULL, 
	problem TEXT, 
	ending TEXT, 
	briefing TEXT NOT NULL, pull_request TEXT, last_cap JSON, downtime JSON DEFAULT '[]' NOT NULL, 
	CONSTRAINT pk_runs PRIMARY KEY (team), 
	CONSTRAINT fk_runs_team FOREIGN KEY(team) REFERENCES teams (id)
);
INSERT INTO "runs" VALUES('team-5c1e77a0','9f86d081884c7d65','switchboard run /shop/PLAN.md --usd 10','{"roles":{"developer":{"route":{"provider":"scripted","model":"deepseek-flash","reasoningEffort":null},"prompt":""}},"agents":4,"review":false}',1798236812155,NULL,'done','The server is in server/.','https://forge.example/shop/pull/7','{"unit": "usd", "amount": 10000000000}','[[1798236812155, 1798236813177]]');
CREATE TABLE sessions (
	id TEXT NOT NULL,
	role TEXT NOT NULL,
	machine TEXT NOT NULL,
	home TEXT,
	title TEXT,
	search_text TEXT NOT NULL,
	cwd TEXT,
	project TEXT,
	parent TEXT,
	holder TEXT,
	running BOOLEAN NOT NULL,
	archived BOOLEAN NOT NULL,
	gone BOOLEAN NOT NULL,
	created_at BIGINT NOT NULL,
	active_at BIGINT NOT NULL, directory TEXT, lost_directory TEXT, client TEXT, error TEXT,
	CONSTRAINT pk_sessions PRIMARY KEY (id)
);
INSERT INTO "sessions" VALUES('session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','session','here','/srv/dsh','Lead','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3
sess-0b07b02e
lead','/srv/shop','shop',NULL,'p-e2259b032cdb280f',1,0,0,1798236811435,1798236813163,NULL,NULL,NULL,NULL);
INSERT INTO "sessions" VALUES('session-df10a16a-f2ea-4504-971a-e85bcf8abfc6','session','here','/srv/dsh','文档','session-df10a16a-f2ea-4504-971a-e85bcf8abfc6
sess-df10a16a
文档','/srv/shop','shop',NULL,'p-e2259b032cdb280f',0,0,0,1798236811503,1798236811898,NULL,NULL,NULL,NULL);
INSERT INTO "sessions" VALUES('session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97','session','here','/srv/dsh','shop:api','session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97
sess-cbc50ca2
shop:api','/srv/shop','shop',NULL,'p-e2259b032cdb280f',1,0,0,1798236811969,1798236812109,NULL,NULL,NULL,'402 Insufficient Balance');
INSERT INTO "sessions" VALUES('ed5fd0d9-decc-4fbc-85d6-87e936209185','subagent','here','/srv/dsh','a (role of a)','ed5fd0d9-decc-4fbc-85d6-87e936209185
sess-ed5fd0d9
a (role of a)','/srv/shop','shop','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3','p-e2259b032cdb280f',1,0,0,1798236812233,1798236812546,NULL,NULL,NULL,NULL);
CREATE TABLE skills (
	name TEXT NOT NULL,
	enabled BOOLEAN NOT NULL,
	always_inject BOOLEAN NOT NULL,
	version TEXT NOT NULL,
	added_by TEXT NOT NULL,
	added_at BIGINT NOT NULL,
	description TEXT NOT NULL,
	skill JSON,
	CONSTRAINT pk_skills PRIMARY KEY (name)
);
INSERT INTO "skills" VALUES('style',1,0,'517742d89c4dc831ea1f1ad4146aea7fb0ab7879aa9c661566a9bd3e4b09390c','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',1798236812830,'House style','{"name":"style","description":"House style","content":"Be brief.","whenToUse":null,"modelInvocable":true,"userInvocable":true,"alwaysInject":false}');
INSERT INTO "skills" VALUES('agent-teamwork',0,0,'0.1.0','switchboard',0,'Lead or serve in a team: plan tasks and checks, let dispatch run them, and mend stalls.',NULL);
CREATE TABLE submissions (
	team TEXT NOT NULL, 
	task INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	machine TEXT NOT NULL, 
	directory TEXT NOT NULL, 
	"commit" TEXT, 
	base TEXT, 
	landed TEXT, 
	conflicts JSON NOT NULL, 
	results JSON NOT NULL, 
	diff TEXT NOT NULL, findings JSON, message TEXT, 
	CONSTRAINT pk_submissions PRIMARY KEY (team, task, attempt), 
	CONSTRAINT fk_submissions_attempt FOREIGN KEY(team, task, attempt) REFERENCES attempts (team, task, number)
);
INSERT INTO "submissions" VALUES('team-23047ac8',1,1,'laptop','/code/shop','1111111111111111111111111111111111111111','0000000000000000000000000000000000000001','2222222222222222222222222222222222222222','[]','[]','+ 价格','{"judged": "5d41402a", "testsBefore": 12, "testsAfter": 13, "added": ["tests/test_price.py::test_rounding"], "addedThatFailWithout": 1, "judgingFiles": ["tests/test_price.py"], "ranOldTests": true, "changedTests": ["tests/test_price.py::test_total"], "case": "As they were written, these fail on the new code:\n- tests/test_price.py::test_total", "permission": {"by": "captain", "tests": ["tests/test_price.py::test_total"]}, "heldBack": 3}','feat: 价格
');
CREATE TABLE switchboard_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT switchboard_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "switchboard_version" VALUES('0020');
CREATE TABLE synced_owners (
	file TEXT NOT NULL,
	"key" TEXT NOT NULL,
	owner TEXT NOT NULL,
	CONSTRAINT pk_synced_owners PRIMARY KEY (file, "key")
);
INSERT INTO "synced_owners" VALUES('here:/srv/domains.json','shop:文档','session-df10a16a-f2ea-4504-971a-e85bcf8abfc6');
INSERT INTO "synced_owners" VALUES('here:/srv/domains.json','shop:api','session-cbc50ca2-9322-40f1-9cb4-ce5cd5931e97');
CREATE TABLE task_ancestors (
	team TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	direct BLOB NOT NULL, 
	everything BLOB NOT NULL, 
	CONSTRAINT pk_task_ancestors PRIMARY KEY (team, position), 
	CONSTRAINT fk_task_ancestors_team FOREIGN KEY(team) REFERENCES teams (id)
);
INSERT INTO "task_ancestors" VALUES('team-23047ac8',1,X'01',X'01');
CREATE TABLE task_history (
	id INTEGER NOT NULL, 
	team TEXT NOT NULL, 
	task INTEGER NOT NULL, 
	at BIGINT NOT NULL, 
	event TEXT NOT NULL, 
	actor TEXT NOT NULL, 
	assignee TEXT NOT NULL, 
	text TEXT, 
	CONSTRAINT pk_task_history PRIMARY KEY (id), 
	CONSTRAINT fk_task_history_task FOREIGN KEY(team, task) REFERENCES tasks (team, number)
);
INSERT INTO "task_history" VALUES(1,'team-23047ac8',1,1798236812155,'created','captain','',NULL);
INSERT INTO "task_history" VALUES(2,'team-23047ac8',2,1798236812155,'created','captain','',NULL);
INSERT INTO "task_history" VALUES(3,'team-23047ac8',1,1798236812639,'completed','unknown','a','Done');
INSERT INTO "task_history" VALUES(4,'team-23047ac8',2,1798236812639,'claimed','unknown','a',NULL);
CREATE TABLE "task_needs" (
	team TEXT NOT NULL, 
	task INTEGER NOT NULL, 
	needs INTEGER NOT NULL, 
	CONSTRAINT pk_task_needs PRIMARY KEY (team, task, needs), 
	CONSTRAINT fk_task_needs_task FOREIGN KEY(team, task) REFERENCES tasks (team, number), 
	CONSTRAINT fk_task_needs_needs FOREIGN KEY(team, needs) REFERENCES tasks (team, number), 
	CONSTRAINT ck_task_needs_another CHECK (task <> needs)
);
INSERT INTO "task_needs" VALUES('team-23047ac8',2,1);
CREATE TABLE "task_texts" (
	team TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	checks JSON NOT NULL, 
	description TEXT NOT NULL, 
	output TEXT, tests_may_change BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_task_texts PRIMARY KEY (team, number), 
	CONSTRAINT fk_task_texts_number FOREIGN KEY(team, number) REFERENCES tasks (team, number)
);
INSERT INTO "task_texts" VALUES('team-23047ac8',1,'[]','','Done',0);
INSERT INTO "task_texts" VALUES('team-23047ac8',2,'[{"type":"file","target":"report.md"}]','',NULL,1);
INSERT INTO "task_texts" VALUES('team-5c1e77a0',1,'[]','','They were there already.',0);
CREATE TABLE "tasks" (
	team TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	title TEXT NOT NULL, 
	assignee TEXT NOT NULL, 
	status TEXT NOT NULL, 
	blockers INTEGER NOT NULL, 
	fingerprint TEXT NOT NULL, 
	declined JSON NOT NULL, 
	message TEXT, 
	told TEXT, 
	created_at BIGINT NOT NULL, 
	changed_at BIGINT NOT NULL, 
	position INTEGER NOT NULL, reviewer TEXT, stage TEXT, review_message TEXT, failures INTEGER DEFAULT '0' NOT NULL, caps JSON, 
	CONSTRAINT pk_tasks PRIMARY KEY (team, number), 
	CONSTRAINT fk_tasks_team FOREIGN KEY(team) REFERENCES teams (id), 
	CONSTRAINT ck_tasks_status CHECK (status IN ('pending', 'claimed', 'in_progress', 'completed', 'failed', 'cancelled')), 
	CONSTRAINT ck_tasks_holder CHECK (status NOT IN ('claimed', 'in_progress') OR assignee <> ''), 
	CONSTRAINT ck_tasks_blockers CHECK (blockers >= 0)
);
INSERT INTO "tasks" VALUES('team-23047ac8',1,'Work','a','completed',0,'89e2ccd840a6807d68dedd805ad9b45d952fab454395586d35e1bcb5767e77a7','[]','m-3c40dc34e38c8ba8',NULL,1798236812155,1798236812639,0,NULL,NULL,NULL,0,NULL);
INSERT INTO "tasks" VALUES('team-23047ac8',2,'Work','a','claimed',0,'5a515d0771984c257db888555f4319efeb956104a1e89db666cde195ba06daea','[]','m-1a079bfec902919c',NULL,1798236812155,1798236812639,1,NULL,NULL,NULL,0,'["project:shop"]');
INSERT INTO "tasks" VALUES('team-5c1e77a0',1,'Add coupons','t1-developer','completed',0,'','[]',NULL,NULL,1798236812155,1798236812639,0,NULL,NULL,NULL,0,NULL);
CREATE TABLE team_news (
	id INTEGER NOT NULL,
	team TEXT NOT NULL,
	text TEXT NOT NULL,
	urgent BOOLEAN NOT NULL,
	at BIGINT NOT NULL,
	CONSTRAINT pk_team_news PRIMARY KEY (id)
);
INSERT INTO "team_news" VALUES(1,'team-23047ac8','t1 "Work" completed (a): "Done"',0,1798236812639);
CREATE TABLE team_stops (
	id INTEGER NOT NULL, 
	team TEXT NOT NULL, 
	session TEXT NOT NULL, 
	name TEXT NOT NULL, 
	task INTEGER, 
	notice TEXT, 
	interrupts BOOLEAN NOT NULL, 
	for_good BOOLEAN NOT NULL, 
	tries INTEGER NOT NULL, 
	at BIGINT NOT NULL, place INTEGER DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_team_stops PRIMARY KEY (id), 
	CONSTRAINT fk_team_stops_team FOREIGN KEY(team) REFERENCES teams (id)
);
INSERT INTO "team_stops" VALUES(1,'team-23047ac8','0f0c1d52-5a57-4c61-9d0e-6f6f2f1b7a11','gone',NULL,NULL,1,1,0,1798236812700,0);
CREATE TABLE teams (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	goal TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	ended_at BIGINT, 
	next_task INTEGER NOT NULL, 
	counts JSON NOT NULL, 
	budget_step BIGINT, 
	approval TEXT, 
	imported BOOLEAN NOT NULL, 
	label TEXT NOT NULL, 
	outage_since BIGINT, 
	checks JSON DEFAULT '[]' NOT NULL, 
	troubles JSON DEFAULT '{}' NOT NULL, captain TEXT, directory TEXT, project TEXT, process TEXT CONSTRAINT ck_teams_scheduled CHECK ((captain IS NULL) <> (process IS NULL)), usage_limits JSON DEFAULT '{}' NOT NULL, 
	CONSTRAINT pk_teams PRIMARY KEY (id)
);
INSERT INTO "teams" VALUES('team-23047ac8','Team','Ship',1798236812155,NULL,3,'{"completed":1,"claimed":1}',5000,NULL,0,'Team',NULL,'[]','{}','session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',NULL,NULL,NULL,'{}');
INSERT INTO "teams" VALUES('team-5c1e77a0','Coupons','',1798236812155,1798236812639,2,'{"completed":1}',NULL,NULL,0,'Coupons',NULL,'[]','{}',NULL,'/shop','shop','p-ended','{"claude-code":{"since":1798236812200,"met_at":1798236812200,"until":1798236812500,"is_stated":true,"waits":0}}');
CREATE TABLE transcripts (
	machine TEXT NOT NULL, 
	path TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	since BIGINT NOT NULL, 
	counted JSON NOT NULL, 
	CONSTRAINT pk_transcripts PRIMARY KEY (machine, path)
);
INSERT INTO "transcripts" VALUES('here','/srv/.codex/sessions/rollout.jsonl',4096,1798236812708,'{}');
CREATE TABLE turn_caps (
	session TEXT NOT NULL, 
	caps JSON NOT NULL, 
	CONSTRAINT pk_turn_caps PRIMARY KEY (session)
);
INSERT INTO "turn_caps" VALUES('ed5fd0d9-decc-4fbc-85d6-87e936209185','["project:shop"]');
CREATE TABLE usage_records (
	id INTEGER NOT NULL, 
	at BIGINT NOT NULL, 
	session TEXT NOT NULL, 
	route TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	project TEXT NOT NULL, 
	team TEXT NOT NULL, 
	member TEXT NOT NULL, 
	task TEXT NOT NULL, 
	input BIGINT NOT NULL, 
	output BIGINT NOT NULL, 
	cache_read BIGINT NOT NULL, 
	cache_write BIGINT NOT NULL, 
	nanos BIGINT NOT NULL, 
	unpriced BIGINT NOT NULL, 
	estimated BIGINT NOT NULL, listed BIGINT DEFAULT '0' NOT NULL, caps JSON, attempt INTEGER DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_usage_records PRIMARY KEY (id)
);
INSERT INTO "usage_records" VALUES(1,1798236812708,'ed5fd0d9-decc-4fbc-85d6-87e936209185','scripted/deepseek-flash','step','shop','team-23047ac8','a','t1',120,0,0,0,0,120,120,0,'["project:shop"]',0);
CREATE TABLE usage_totals (
	level INTEGER NOT NULL, 
	at BIGINT NOT NULL, 
	team TEXT NOT NULL, 
	task TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	session TEXT NOT NULL, 
	route TEXT NOT NULL, 
	project TEXT NOT NULL, 
	input BIGINT NOT NULL, 
	output BIGINT NOT NULL, 
	cache_read BIGINT NOT NULL, 
	cache_write BIGINT NOT NULL, 
	nanos BIGINT NOT NULL, 
	unpriced BIGINT NOT NULL, 
	estimated BIGINT NOT NULL, 
	listed BIGINT DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_usage_totals PRIMARY KEY (level, at, team, task, attempt, session, route, project)
)
 WITHOUT ROWID

;
INSERT INTO "usage_totals" VALUES(0,0,'team-23047ac8','',0,'ed5fd0d9-decc-4fbc-85d6-87e936209185','scripted/deepseek-flash','shop',120,0,0,0,0,120,120,0);
INSERT INTO "usage_totals" VALUES(1,1798236000000,'team-23047ac8','',0,'ed5fd0d9-decc-4fbc-85d6-87e936209185','scripted/deepseek-flash','shop',120,0,0,0,0,120,120,0);
INSERT INTO "usage_totals" VALUES(2,1798236000000,'','',0,'','','',120,0,0,0,0,120,120,0);
INSERT INTO "usage_totals" VALUES(4,0,'team-23047ac8','',0,'ed5fd0d9-decc-4fbc-85d6-87e936209185','scripted/deepseek-flash','',120,0,0,0,0,120,0,0);
CREATE TABLE wakes (
	id INTEGER NOT NULL,
	session TEXT NOT NULL,
	at BIGINT NOT NULL,
	CONSTRAINT pk_wakes PRIMARY KEY (id)
);
INSERT INTO "wakes" VALUES(1,'session-df10a16a-f2ea-4504-971a-e85bcf8abfc6',1798236811703);
CREATE TABLE work_marks (
	session TEXT NOT NULL,
	work INTEGER,
	last_read BIGINT NOT NULL,
	CONSTRAINT pk_work_marks PRIMARY KEY (session)
);
INSERT INTO "work_marks" VALUES('session-0b07b02e-db8a-4906-82c2-d7b750cdbbb3',1,0);
CREATE INDEX ix_approvals_status ON approvals (status);
CREATE INDEX ix_approvals_session_fingerprint ON approvals (session, fingerprint);
CREATE INDEX ix_domains_owner ON domains (owner);
CREATE INDEX ix_domains_name ON domains (name);
CREATE INDEX ix_lesson_reports_lesson ON lesson_reports (lesson);
CREATE INDEX ix_messages_sender_seq ON messages (sender, seq);
CREATE INDEX ix_sessions_parent ON sessions (parent);
CREATE INDEX ix_sessions_gone_archived_active_at ON sessions (gone, archived, active_at);
CREATE INDEX ix_sessions_holder ON sessions (holder);
CREATE INDEX ix_team_news_team_urgent_at ON team_news (team, urgent, at);
CREATE INDEX ix_messages_status_recipient_delay_seq ON messages (status, recipient, delay, seq);
CREATE INDEX ix_members_session ON members (session);
CREATE UNIQUE INDEX uq_members_serving ON members (session) WHERE serving;
CREATE INDEX ix_tasks_team_status_blockers_assignee_number ON tasks (team, status, blockers, assignee, number);
CREATE INDEX ix_tasks_team_status_number ON tasks (team, status, number);
CREATE INDEX ix_tasks_team_fingerprint ON tasks (team, fingerprint);
CREATE INDEX ix_task_needs_team_needs_task ON task_needs (team, needs, task);
CREATE INDEX ix_team_stops_team ON team_stops (team);
CREATE INDEX ix_task_history_team_task ON task_history (team, task);
CREATE INDEX ix_repositories_project ON repositories (project);
CREATE INDEX ix_tasks_stage ON tasks (stage);
CREATE INDEX ix_usage_records_at ON usage_records (at);
CREATE INDEX ix_questions_outcome ON questions (outcome);
CREATE INDEX ix_accounts_team ON accounts (team);
CREATE UNIQUE INDEX uq_attempts_open ON attempts (team, task) WHERE ended_at IS NULL;
CREATE INDEX ix_copies_is_wanted ON copies (is_wanted);
COMMIT;
