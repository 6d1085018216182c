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
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798226139594976	\\x018e0fbb5e7bf12af10af260965e7a181ee39aaedda2950c00ffa4ffe596036404e06aa89bf8f8e60b213ced2b9ed9eb5decec83192729ad629787033b9869da3547b4c67ca4ff6a857f59b29ea977b406b49e3f28b92aab3ad1b5355a26218f3948e388a16dadf94467d6ce4c38257b99b998dcb1a69f6bc0079fd9d67438ddf2aea986079c2c68e189af9b191b94663608dfc0255e4aed6edd05c78def1c421763ab8eb253470e3cf988d375f50a962bdd64115a03c6de1d1d9a406d2ec7e8095d9b8f9c367ab159959c74532dc665bd2e29ba3eaa35a42fbcc7bb0114692a5186f4df3581267cb826f50f84ea8921dfaa3b4c4a986784095c
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798226139594977	\\x018e0fbb5e3eb77bb0e7b8fc37bfb4193edcbda01696e2473bc881a91ceeaf199951cdcb318fa485526b300095e76b032edaa4350db268805f
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798226139594978	\\x018e0fbb5ef1d05645ee0b5310c265d4d480778371b0d2cb08444d5f44e3e602150cd3a64a2b2d11f1cee25f62ccb6da65c77e36d45b5bdfcad2c0124e665faaf39f398259471f0fbbf7c205d73e2185b9cacca1786e85104bf64b4474e400733eca575148ad4ee49e3acfacc075d62e582034988ea7723b23b7cbfaf5031006a4e6530bc045db80b33096c3baf0182f425ecf7d0572ce2df0412549134e9fea608489
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798226139594979	\\x018e0fbb5e91e4b745a72c9860fb1a6286f896cc6b46b1fa0b1e8c8e18ae72f798ce1d6c425ca0f386f2b984d2288474bc7b2d09f6db60a3caa24538f47c991e
\\xf81fe11db962a8cef4ae49362fc82dab	1798226139610573	\\x018e0fbb5e716c43bddf87e79c415d01f88826102376a825e78519268fed266b77a885b768c84612503cd8c4f4887b97fcaca58ccd770514bd2e97f2130e476ae209aca8f08bb1779328f4c9966ba680d60d310d1d7d33ed14273ab4d1db5ea488a0735f9c20ab85dae7491d4e436be6b38521bae10b05875b38d9b9878d95be131f05d7ffc63fc1e75fd3a8e9a8f078542ee0938a2f46794868ebb212b55a6b6f0522646410f758e545ca1d37d42b2a5cc2fb1fd8bfa19d9965157b49657a7d33deb9a7224d92a684967d3d3b410f9cf1deb82c152760601e452e04f0d648a9616b105cb2044a9d4f570c751773d5db631632292bd5af1f0b2b70c098578bdb70b9e053020ceeda2c6407161dc20d3b97cb6a0ed6b7285344ffb308a4fa44faf403fcc816600377a25ad6163f00e5915816b7da3c4aff260fe70dd278883affb1ce1567e4fe78075661e6479b63cf2fce5d2fb373b924816d7ac80e17af8db39f0cd4b8f13b0d08c493a243d2f11e1a4051aada1241c51cca2ebacc08c8a4c705d5f8278a4dec5fb5b5d69bf57211c4a3f40b89ff3ad581033ac3a96c27bdd653
\\xf81fe11db962a8cef4ae49362fc82dab	1798226139610574	\\x018e0fbb5e8d7f7cea948f22a4e0c8aa4042088a575fa9b4f9d88f6e3d7a60d0b580891d7d473fdf0f2b9d06334dc260e5a5f6e34283d1bf8927b3962e9c9a01630ee6929f8f24e0a3c1c00d87
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798226139594980	\\x018e0fbb5e3da0fda5093ae694de0d696c563f71575eff1041d1036a71a0d2216c0625502804661be4c821d5156f1607eba8dc902fed1ff9408dc61f0470afb842f82252853cf29936c26a16923b6280464b9cc08cefc9c9c4b36df34233
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798226139594981	\\x018e0fbb5ed5320d194335d1db94283a026ce8063ed55a7d8c84231ff567f286a71f9f9c88be7dfa36caddb1b4c94856f4162c4cdf33eb2bd8633f7b265b885f692cb783c2d02a3e4e52ac4b8f2b9fac27f62ccad06a6a334b1a1ff6b223229ea4854b6974c5ce7a4346af1e8e79f312e7e117305f18714ff2f68ab63ae7c1aaeb8776df9e16cfbf588eaafff24afa39649219429c4cd320e3113f9dc0b85de382eb0d4a2474d98a4d09d77fb30d29119df4a01e9bd836bbc140682e4a438e5f2ae465bc5435e8bd6d038137a301934507445ac9f656418be00aa34aba0f865b93858a6fda04d821f7b06eee31f77b
\.
COPY public.urlward_facts (name, bytes, at) FROM stdin;
swept_at	\N	2026-12-25 19:15:39.541414+00
keyring	\\x018e0fbb5e45b960f17ad4f8be3e2e6cef388c5c1921592d31b9e7507aef415a9c00d414aa765620fa9d7b16cde4591dfc3d22bd546311b8d45465b61d4be1a1625b086d8c86c51940b2313ba13c4c75067bda2e91af52694db1dbb64f6f1fd74b82399806c69f98f15d03dd20	\N
\.
COPY public.urlward_journals (journal, owner, head, expires_at) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	\\xf81fe11db962a8cef4ae49362fc82dab	1798226139610574	2127-03-11 19:15:39.809027+00
\\x6a2ccfca1ff2aca945e232a03d6b6b19	\\xf81fe11db962a8cef4ae49362fc82dab	1798226139594981	2027-01-24 19:15:39.812497+00
\.
COPY public.urlward_refs (owner, reference, expires_at, sealed) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	xmrahpqzxsna	2026-12-25 20:15:39.604148+00	\\x01356b8c66f5d5213eb4bafd64c8c2df6d96f3734561f76eea9075e5e511c8add4fb8bf79f9eef70d8d22f4aa120342421e28faa02ea7ca8fc78d5f09c1b49088e89c19e3e913cd90b7b597a6e4c7c9538d5ac4dd153a852bf19943295983464a2fddffa5859719de4287fcc5d6b823863f5e114e30f9b8a58a3fae98c4ad1d66e5ce61e344d320f82c402977cd0c2a5117ec038e2e623301ca63042ccbb4fbe83d872
\\xf81fe11db962a8cef4ae49362fc82dab	ohaam6cgbs7g	2026-12-25 20:15:39.796778+00	\\x018e0fbb5ed29e3ac12d8eb0d1aa816810dab4568f0bf2cd5c5210f07f323af87ce276ba657bdc0f09af89059ed9c7acae24ce4972c6bef20ab210aaad20f871bf831b5060cb8b622a6027cadc8ec3047b6c45934537f30a005e8f090ee5c1bc19f6ec481db47aace89835ee29d0e5fa3febf2521f4524026c1f17fee2954c23ca8a7dbb46d8d0f898e41060ab4c10b723d797ecf92016dc6dc360c5c03d8267291f4d
\\xf81fe11db962a8cef4ae49362fc82dab	h5uyz5edxihw	2026-12-25 20:15:39.814495+00	\\x018e0fbb5eb71d1c95d21de1d4d4c553af12dc0bde959a604a782ecf24743296a5c07a8207dc949893956c7c358955b103d4af561a98ce55cf86e283e4fa95294a2cf652a4d23cbe267ae7501c1f54f7cdd0d337fd2ccc4427c7a07ce65d5761a71d0da673991e3f4179b426489342c533ca89de238d8896122955559eac6f4be6590604ab66f7b21b02acc6f05cfc22bee1146226264a65dc599cb03ec74e5805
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
