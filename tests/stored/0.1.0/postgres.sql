SET check_function_bodies = false;
SELECT pg_catalog.set_config('search_path', '', false);
CREATE FUNCTION public.urlward_append(name bytea, who bytea, after bigint, at bigint, body bytea, replaces boolean, ttl interval) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF after IS NULL THEN
        DELETE FROM urlward_journals WHERE journal = name AND expires_at <= now();
        INSERT INTO urlward_journals VALUES (name, who, at, now() + ttl) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE urlward_journals SET head = at, expires_at = now() + ttl
        WHERE journal = name AND head = after AND expires_at > now();
    END IF;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF replaces AND after IS NOT NULL THEN
        DELETE FROM urlward_entries WHERE journal = name;
    END IF;
    INSERT INTO urlward_entries VALUES (name, at, body);
    RETURN true;
END $$;
CREATE FUNCTION public.urlward_count() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE urlward_counts SET refs = refs + CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END * changed.n
    FROM (SELECT get_byte(owner, 0) % 16 AS part, count(*) AS n FROM affected GROUP BY 1) changed
    WHERE urlward_counts.part = changed.part;
    RETURN NULL;
END $$;
CREATE FUNCTION public.urlward_drop_entries() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM urlward_entries WHERE journal = OLD.journal;
    RETURN NULL;
END $$;
CREATE FUNCTION public.urlward_erase(who bytea) RETURNS void
    LANGUAGE sql
    AS $$
    SELECT pg_advisory_xact_lock(urlward_lock());
    DELETE FROM urlward_refs WHERE owner = who;
    DELETE FROM urlward_journals WHERE owner = who;
$$;
CREATE FUNCTION public.urlward_lock() RETURNS bigint
    LANGUAGE sql STABLE
    AS $$ SELECT 'urlward_refs'::regclass::oid::bigint $$;
CREATE FUNCTION public.urlward_put(who bytea, names text[], bodies bytea[], ttl interval, per_owner bigint, total bigint, alone boolean) RETURNS boolean[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    moment timestamptz;
    renewed text[];
    wanted bigint;
    room bigint;
    evicted bigint;
BEGIN
    IF alone THEN
        PERFORM pg_advisory_xact_lock(urlward_lock());
    ELSE
        PERFORM pg_advisory_xact_lock_shared(urlward_lock());
        PERFORM FROM urlward_counts WHERE part = get_byte(who, 0) % 16 FOR NO KEY UPDATE;
    END IF;
    room := total - (SELECT sum(refs) FROM urlward_counts);
    IF NOT alone AND (cardinality(names) > 64 OR room < 16 * 64) THEN
        RETURN NULL;
    END IF;
    moment := clock_timestamp();
    DELETE FROM urlward_refs WHERE owner = who AND expires_at <= moment;
    WITH done AS (
        UPDATE urlward_refs SET expires_at = moment + ttl, sealed = bodies[array_position(names, reference)]
        WHERE owner = who AND reference = ANY (names) RETURNING reference
    ) SELECT coalesce(array_agg(reference), '{}') INTO renewed FROM done;
    wanted := cardinality(names) - cardinality(renewed);
    IF wanted > 0 THEN
        IF room < wanted THEN
            DELETE FROM urlward_refs WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM urlward_refs WHERE expires_at <= moment ORDER BY expires_at LIMIT wanted + 2048));
            room := total - (SELECT sum(refs) FROM urlward_counts);
        END IF;
        room := least(room, per_owner - (SELECT count(*) FROM urlward_refs WHERE owner = who));
        IF room < wanted THEN
            DELETE FROM urlward_refs WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM urlward_refs WHERE owner = who AND reference <> ALL (names)
                ORDER BY expires_at LIMIT wanted - room));
            GET DIAGNOSTICS evicted = ROW_COUNT;
            room := room + evicted;
        END IF;
        WITH done AS (
            INSERT INTO urlward_refs
            SELECT who, name, moment + ttl, body FROM unnest(names, bodies) AS given (name, body)
            WHERE name <> ALL (renewed) LIMIT greatest(room, 0) RETURNING reference
        ) SELECT renewed || array_agg(reference::text COLLATE "default") INTO renewed FROM done;
    END IF;
    RETURN ARRAY(SELECT name IN (SELECT unnest(renewed)) FROM unnest(names) AS name);
END $$;
CREATE FUNCTION public.urlward_sweep(batch bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    journals bigint;
    refs bigint;
BEGIN
    DELETE FROM urlward_journals WHERE journal = ANY (ARRAY(
        SELECT journal FROM urlward_journals WHERE expires_at <= now() LIMIT batch / 10 FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS journals = ROW_COUNT;
    PERFORM pg_advisory_xact_lock(urlward_lock());
    DELETE FROM urlward_refs WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM urlward_refs WHERE expires_at <= now() ORDER BY expires_at LIMIT batch));
    GET DIAGNOSTICS refs = ROW_COUNT;
    RETURN journals + refs;
END $$;
CREATE TABLE public.urlward_counts (
    part integer NOT NULL,
    refs bigint NOT NULL
)
WITH (fillfactor='10');
CREATE TABLE public.urlward_entries (
    journal bytea NOT NULL,
    "position" bigint NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE ONLY public.urlward_entries ALTER COLUMN sealed SET STORAGE EXTERNAL;
CREATE TABLE public.urlward_facts (
    name text NOT NULL,
    bytes bytea,
    at timestamp with time zone
);
CREATE TABLE public.urlward_journals (
    journal bytea NOT NULL,
    owner bytea NOT NULL,
    head bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.urlward_refs (
    owner bytea NOT NULL,
    reference text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE ONLY public.urlward_refs ALTER COLUMN sealed SET STORAGE EXTERNAL;
CREATE TABLE public.urlward_schema (
    version integer NOT NULL
);
COPY public.urlward_counts (part, refs) FROM stdin;
0	0
1	0
2	0
3	0
4	0
5	0
6	0
7	0
9	0
10	0
11	0
12	0
13	0
14	0
15	0
8	3
\.
COPY public.urlward_entries (journal, "position", sealed) FROM stdin;
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798220693039721	\\x018e0fbb5e4bbc4e38e961c482640eb48b774fa1ee3c45ecb64c20ac6fb704eee2abc91c2de374cf0dd96338e02346cf95cc297fbc6c4a1e5dbddcb9f0e63f7cead3b5419a8ff7af484a058f86369a98a1dac89b40a2ae097edaea111ad8bd56c588c9e7e3bcdd58f614ae5c8b8efa439de98a7528c981966162e2f9795686dd0548d9cb921a20249699ffee4805bad2397ad603c1f3d859174298505e9a31dae3eb33fcf9ea1493221afd72c40fe158ed6fdce64f1beaa7ea45df4e0fff116445a620161dc724e4f4478f693dbeaf399b34a7fe78f7d927e48a013e589365822078c14a902bb39b6c7217da256e3fe098a668164ec321775dad
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798220693039722	\\x018e0fbb5e6e82f26ad6a88accf56dc2f2420590ebbc6c8419db5dac7408f5ed738d3953830a2ded4da0f452d0753f23375475b4ca2d3bcbdc
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798220693039723	\\x018e0fbb5ef95105509868acfbf4b0484b1d75f87d3e8d4ac7fa71776040ff91ab4092f077738fc22a0a6e3051853df24d7f10640af1da2a4568908f87d4a7841725289f18ebdfab98511bf6b8a6d2c25aeeb0be13351166782c1e98942ec19cdadaecf4f36a51dd3020e7a49d2e69399421cbd9f1236048755f9def27e7096060ae28ab5f6b446f6476adf97609446eaa37ac5e6b84884a08305fbdc319639305eba5
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798220693039724	\\x018e0fbb5e1075d7a1f915f6a706a37e7f2b680b24618e39ff043c932e668362a17da06dbe636d04f9a4b316966f6dd655335b483645e816697b5fb0a3865b03
\\xf81fe11db962a8cef4ae49362fc82dab	1798220693110736	\\x018e0fbb5e64289ff457177f094696a16d6746b970692489dd51781dc34f7808a9164a13d61ae323b49f46f103a5f2e90847e5fcbbdd5f8b71e3e6c259da41331acaffcf60681fa89bc03c6e69c9feeae9dc566efd0063f82d592a827266792a6ee68a7ff410e08f7b74bd63608ed3c7ab238e9fcd2e4a7c72d27cf7bcf5916d09b9db9bb85e6f323522f512c0a5dc0e2d3d6e6e55bed60a3c1f8e30a495c48773a99a7142172ed15e698ec75eb13ea054c4779444d702bbdaf7e3c9e5af33d3e073b16514145c0cbbdb716323442508dc2a4cd7681d4a79b3d34a32398f54175091a9a00facbe16e5977d95f23af936d12dc9ed9292945d685a716f2cc716de44becd3d41fc02276e2f375441e8187c6f4d0736c76141c994b6229a63690ad2f289345e6762ec3e98c54b9fc8035ec049344d25ef2a273230fe4a9e8b426b08de23236d3cd31530c2ca58506a583f37ef7badbe81679125008c6a2c2e299fd4f94930cfeb74fe10e8519f5418586dc496b81177534862e53b20bb6bc5d48ae98dcc97cfee54e9aa56c2a3f3c19fc905b08f7aba1910ad7234b11d0bb2a5056d9d
\\xf81fe11db962a8cef4ae49362fc82dab	1798220693110737	\\x018e0fbb5ef45b3a4727750aec137618bb466503d76d5b696efdc6027df9c9e502e9cc24546357b232b15615916484611caba4d0454c5107e122618be20ea703728af7db36f451b7453b5c16ae
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798220693039725	\\x018e0fbb5ec428df05ae8f277b690e35e659e18c4e37a3b19c61d3cb2c76c71732a2b66beda7cc12d8371a85d6eebc0762e079332e166de5246f366168a9cd981135a4a019666ab3358727c8a2f4bcca9940824ec3467316dee0c1be5ffa
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798220693039726	\\x018e0fbb5ecae2e24b211bd1ec963cdf95e425d13e0762ff9a6d87def76ed8c8474fa5b75a192baa60787b540cbd208b1cfba5ecaea7a509fdb2bf9313db82838139c3c61bc10576fb003835e96a5baba14b128a2b14853c5c7afa4c807444fdd684bda4085d2d7e6967439d41873783d44bebee24a0effca79a62019528695d2b97640f36ee06587f63e7d9f3c93a14e5d396741c8ff43a9344e1fb7bdae09d33cc4e1617c13f749b353cd3de775257524696d7f2faf4a30796a00077f0458b9fa47c2a2bedc0eb49e7bf9442da50b1c29bf73ce05f2c9bcda31db5371db8e2e6ce851d7eff16aec323b73dd247
\.
COPY public.urlward_facts (name, bytes, at) FROM stdin;
swept_at	\N	2026-12-25 17:44:53.102808+00
keyring	\\x018e0fbb5e1133d8abd07f7060849795eb101e05d16d5b684af7567e13af7011bd064587aa4ac473d62c860398cd985fbe69bc9cce867bc6332c4c28a75083a133235f2ab5574155c045dd762874305659c3e7a605afc10051c63cd528529590d43da0a4fe16fd9e954087df84	\N
\.
COPY public.urlward_journals (journal, owner, head, expires_at) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	\\xf81fe11db962a8cef4ae49362fc82dab	1798220693110737	2127-03-11 17:44:53.267091+00
\\x6a2ccfca1ff2aca945e232a03d6b6b19	\\xf81fe11db962a8cef4ae49362fc82dab	1798220693039726	2027-01-24 17:44:53.27113+00
\.
COPY public.urlward_refs (owner, reference, expires_at, sealed) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	xmrahpqzxsna	2026-12-25 18:44:53.09971+00	\\x01356b8c666d86167db7174e6d36e7191cdd2afc3dd86ff52c8c2a873222c0db220c02f8b7e0ec106e711d969510c197ccb0fc9a742999e7073f891993dd6b2bc6730b3a2f243c76a2395649f8541d69552a81e0e1282c1f06423270935cd1c30df3b72ac17e6ba31d852430955fb3f5533427c6f99cf2dc733a7101f0396004330a93212d2a1099d77714f8b0de834b1a5188c376b202062efdf14494179f198db9da
\\xf81fe11db962a8cef4ae49362fc82dab	ohaam6cgbs7g	2026-12-25 18:44:53.253735+00	\\x018e0fbb5e6bab8e8f21495c42d2a5f34b472a9e31945d0e0fd428059e76c56058d7c853dc8cc5e0ea27125ad06e47b89666a116ea327eec355fea88f5201df98bb56d281917e78dc33dbc738044a7bf67452739d03ec348049ed529be239f2b7f9b93ec3ed3fa34fd11f54d170b314c8833b66e1f5b1df6db8dd681fe5d09fd87dae0af3cbaa5cced2c617777b1f53811585e81ce7e9132630b573545f79ae5537703
\\xf81fe11db962a8cef4ae49362fc82dab	h5uyz5edxihw	2026-12-25 18:44:53.271896+00	\\x018e0fbb5ee880e8cbb1cc3dba4b0dcc2d2f2841fa50431104c2a4250c0b91c31b2f87e992f5c1ab520163119c253b52d711bf05b2fdfcf82975e9798c99bea01b7457cc59bbe4b7cfea2444f86fbf74b0d197289bee9010124ef15aec5f87421e0a9a7cc6207adfff2504aa36dbc4e599416e1b7b4eb52a3111d7b0f6e8f12aac4df3f47c58cc5d2ac0251aadcd232b9c29cb8099daa701c8f6e57b776cbc9211
\.
COPY public.urlward_schema (version) FROM stdin;
1
\.
ALTER TABLE ONLY public.urlward_counts
    ADD CONSTRAINT urlward_counts_pkey PRIMARY KEY (part);
ALTER TABLE ONLY public.urlward_entries
    ADD CONSTRAINT urlward_entries_pkey PRIMARY KEY (journal, "position");
ALTER TABLE ONLY public.urlward_facts
    ADD CONSTRAINT urlward_facts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.urlward_journals
    ADD CONSTRAINT urlward_journals_pkey PRIMARY KEY (journal);
ALTER TABLE ONLY public.urlward_refs
    ADD CONSTRAINT urlward_refs_pkey PRIMARY KEY (owner, reference);
ALTER TABLE ONLY public.urlward_schema
    ADD CONSTRAINT urlward_schema_pkey PRIMARY KEY (version);
CREATE INDEX urlward_journals_by_owner ON public.urlward_journals USING btree (owner);
CREATE INDEX urlward_refs_by_age ON public.urlward_refs USING btree (expires_at);
CREATE INDEX urlward_refs_by_owners_age ON public.urlward_refs USING btree (owner, expires_at);
CREATE TRIGGER added AFTER INSERT ON public.urlward_refs REFERENCING NEW TABLE AS affected FOR EACH STATEMENT EXECUTE FUNCTION public.urlward_count();
CREATE TRIGGER removed AFTER DELETE ON public.urlward_journals FOR EACH ROW EXECUTE FUNCTION public.urlward_drop_entries();
CREATE TRIGGER removed AFTER DELETE ON public.urlward_refs REFERENCING OLD TABLE AS affected FOR EACH STATEMENT EXECUTE FUNCTION public.urlward_count();
