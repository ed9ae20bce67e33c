/* The types and variables of Open MPI's ABI. */
typedef long MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
typedef int MPI_Fint;

typedef struct ompi_communicator_t* MPI_Comm;
typedef struct ompi_datatype_t* MPI_Datatype;
typedef struct ompi_errhandler_t* MPI_Errhandler;
typedef struct ompi_file_t* MPI_File;
typedef struct ompi_group_t* MPI_Group;
typedef struct ompi_info_t* MPI_Info;
typedef struct ompi_message_t* MPI_Message;
typedef struct ompi_op_t* MPI_Op;
typedef struct ompi_request_t* MPI_Request;
typedef struct ompi_instance_t* MPI_Session;
typedef struct ompi_win_t* MPI_Win;

typedef struct ompi_status_public_t {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int weft_cancelled;
  long weft_size;
} MPI_Status;

typedef struct ompi_f08_status_public_t {
  MPI_Fint MPI_SOURCE;
  MPI_Fint MPI_TAG;
  MPI_Fint MPI_ERROR;
  MPI_Fint weft_private[3];
} MPI_F08_status;

typedef struct mca_base_var_enum_t* MPI_T_enum;
typedef struct ompi_mpit_cvar_handle_t* MPI_T_cvar_handle;
typedef struct mca_base_pvar_handle_t* MPI_T_pvar_handle;
typedef struct mca_base_pvar_session_t* MPI_T_pvar_session;
typedef struct weft_event_registration* MPI_T_event_registration;
typedef struct weft_event_instance* MPI_T_event_instance;
typedef int MPI_T_cb_safety;
typedef int MPI_T_source_order;

extern MPI_Fint* MPI_F_STATUS_IGNORE;
extern MPI_Fint* MPI_F_STATUSES_IGNORE;
extern MPI_F08_status* MPI_F08_STATUS_IGNORE;
extern MPI_F08_status* MPI_F08_STATUSES_IGNORE;

#define WEFT_ATTRIBUTE_FUNCTIONS(PREFIX, Handle)                     \
  int PREFIX##_DUP_FN(Handle, int, void*, void*, void*, int*);       \
  int PREFIX##_NULL_COPY_FN(Handle, int, void*, void*, void*, int*); \
  int PREFIX##_NULL_DELETE_FN(Handle, int, void*, void*)
WEFT_ATTRIBUTE_FUNCTIONS(OMPI_C_MPI, MPI_Comm);
WEFT_ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_COMM, MPI_Comm);
WEFT_ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_TYPE, MPI_Datatype);
WEFT_ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_WIN, MPI_Win);
#undef WEFT_ATTRIBUTE_FUNCTIONS
